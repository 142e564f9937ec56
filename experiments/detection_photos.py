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


def main(kind, *conditions):
    mm.enable_compilation_cache()
    detector = detectors.face_networks() if kind == "networks" else detectors.face_forests()
    fitter = photos.PhotoFitter(ict_model(), samples=0, detector=detector)
    rows = [detector.ids.index(name) for name in IDS]
    print("condition | pictures | face found | within 5% | median | best detection within 5%")
    for condition in conditions or (*CONDITIONS, "cameras", "yaw30", "yaw60", "none"):
        found, errors, alone = [], [], []
        for pixels, truth in cases(condition):
            search = fitter.find(photos.Photo(pixels))
            found.append(bool(search.faces))
            if truth is not None:
                best = max(
                    (each.candidate for each in search.findings),
                    key=lambda c: c.probability,
                    default=None,
                )
                alone.append(error(best.peaks()[rows], truth) if best else np.inf)
                fit = fitter.fit_face(search) if search.faces else None
                errors.append(error(fit.landmarks.select(IDS).points, truth) if fit else np.inf)
        within, detected = (int(np.sum(np.less(each, 0.05))) for each in (errors, alone))
        median = f"{np.median(errors):.1%}" if errors else ""
        print(condition, len(found), sum(found), within, median, detected, sep=" | ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
