"""Real photographs: given five landmarks, the error of five others; and pictures of no face."""

import sys

import numpy as np
from photo_data import DATA, FIVE, SIZE, backdrop, ict_model

import gpjax_mm as mm
from gpjax_mm import photos

FOLDER = DATA / "face_photos"
LONDON = sorted(FOLDER.glob("london_neutral/*.jpg"))
OTHERS = sorted(f for name in ("lisa", "zoom", "composite") for f in FOLDER.glob(f"{name}/*.jpg"))
# The defaults were chosen on these, so no figure counts them.
TUNING = LONDON[:32:2] + [f for f in OTHERS if f.stem in ("lisa1", "lisa3", "15cm", "45cm")]
REST = ("8", "39", "42", "51", "57")


def fit(fitter, file):
    return fitter(
        photos.read_image(file), mm.read_landmarks(file.with_suffix(".json")).select(FIVE)
    )


def report(title, fitter, files):
    errors, inside, good = [], [], 0
    for file in files:
        result, truth = fit(fitter, file), mm.read_landmarks(file.with_suffix(".json"))
        found = result.landmarks.select(REST)
        gaps = found.points - truth.select(REST).points
        eyes = np.linalg.norm(np.diff(truth.select(FIVE[:2]).points, axis=0))
        errors.append(100 * np.linalg.norm(gaps, axis=1) / eyes)
        inside.append(
            np.einsum("ki,kij,kj->k", gaps, np.linalg.inv(found.covariances), gaps) < 4.605
        )
        good += result.summary["verdict"] == "good"
    each = np.mean(errors, axis=1)
    print(
        f"{title}: {len(files)} pictures, {good} good; mean {each.mean():.2f}%, "
        f"{np.mean(each < 4):.0%} under 4%; by landmark {np.mean(errors, axis=0).round(1)}; "
        f"in their 90% regions {np.mean(inside):.0%} {np.mean(inside, axis=0).round(2)}",
        flush=True,
    )


def no_faces(fitter, count=54):
    rng, flagged = np.random.default_rng(2), 0
    points = mm.read_landmarks(LONDON[0].with_suffix(".json")).select(FIVE).points
    for _ in range(count):
        placed = (points - points.mean(axis=0)) * rng.uniform(0.5, 1.2) + SIZE / 2
        summary = fitter(photos.Photo(backdrop(rng)), mm.Landmarks(FIVE, placed)).summary
        flagged += summary["verdict"] == "doubtful"
    print(f"no face: {flagged} of {count} flagged")


if __name__ == "__main__":
    mm.enable_compilation_cache()
    held_out = [file for file in LONDON + OTHERS if file not in TUNING]
    for kind in sys.argv[1:] or ["full", "generic", "learned"]:
        model = ict_model("full" if kind == "learned" else kind)
        files = held_out[:: 1 if kind == "full" else 3]
        fitter = photos.PhotoFitter(model, samples=0)
        if kind == "learned":
            model = photos.learn_colours(model, [fit(fitter, file).colours for file in TUNING[:16]])
            fitter = photos.PhotoFitter(model, samples=0)
        else:
            report(
                f"{kind}, landmarks", photos.PhotoFitter(model, samples=0, observations=0), files
            )
        report(f"{kind}, pixels", fitter, files)
        if kind == "full":
            no_faces(fitter)
