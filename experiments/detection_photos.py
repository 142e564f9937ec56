"""Landmark errors of fits with no clicks, on people whom the detector never saw.

python experiments/detection_photos.py networks|forests [CONDITION...]
"""

import sys

import numpy as np
from detection_data import (
    CONDITIONS,
    IDS,
    OTHER_CAMERAS,
    TEST,
    TEST_BACKGROUNDS,
    altered,
    error,
    example,
    rgb,
)
from photo_data import SCANS, head, ict_model, shoot

import gpjax_mm as mm
from gpjax_mm import detectors, photos


def cases(condition):
    if condition == "cameras":
        yield from (example(path)[:2] for path in OTHER_CAMERAS)
    elif condition.startswith("yaw"):  # Renders of the scans; their truth is in 3D.
        for name, seed in np.ndindex(len(SCANS), 4):
            shot = shoot(head(SCANS[name]), int(condition[3:]) * (-1) ** seed, seed)
            yield shot.photo.pixels, shot.landmarks.select(IDS).points
    elif condition == "none":
        yield from ((rgb(path), None) for path in TEST_BACKGROUNDS)
    else:
        yield from (altered(example(path), condition, seed) for seed, path in enumerate(TEST))


def scores(fitter, pixels, truth):
    """Whether a face is found; the errors of detection and fit; coverage; a good verdict."""
    search = fitter.find(photos.Photo(pixels))
    if truth is None or not search.faces:
        return bool(search.faces), np.inf, np.inf, np.nan, False
    best = max((each.candidate for each in search.findings), key=lambda each: each.probability)
    detected = best.peaks()[[search.ids.index(name) for name in IDS]]
    fit = fitter.fit_face(search)
    found = fit.landmarks.select(IDS)
    gaps = found.points - truth
    held = np.mean(np.einsum("ki,kij,kj->k", gaps, np.linalg.inv(found.covariances), gaps) < 4.605)
    is_good = fit.summary["verdict"] == "good"
    return True, error(detected, truth), error(found.points, truth), held, is_good


def main(kind, *conditions):
    mm.enable_compilation_cache()
    detector = detectors.face_networks() if kind == "networks" else detectors.face_forests()
    fitter = photos.PhotoFitter(ict_model(), samples=0, detector=detector)
    print(
        "condition | pictures | face found | within 5% | median | in 90% regions | good | "
        "worst good | best detection within 5%"
    )
    for condition in conditions or (*CONDITIONS, "cameras", "yaw30", "yaw60", "none"):
        rows = [scores(fitter, *case) for case in cases(condition)]
        found, alone, errors, held, good = map(np.array, zip(*rows, strict=True))
        shares = np.median(errors), held[found].sum() / max(found.sum(), 1)
        cells = [len(rows), found.sum(), np.sum(errors < 0.05), *(f"{x:.1%}" for x in shares)]
        cells += [good.sum(), f"{errors[good].max(initial=0):.1%}", np.sum(alone < 0.05)]
        print(condition, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
