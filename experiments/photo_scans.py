"""Renders of real textured scans: errors and coverage by yaw, the slides' table, and occlusion."""

import dataclasses
import sys

import numpy as np
from photo_data import FRONT, SCANS, aligned, head, ict_model, inner_face, shape_error, shoot
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import photos

ANGLES = ("yaw", "pitch", "roll")


def rotation(angles):
    return Rotation.from_euler("xyz", np.take(angles, [1, 0, 2]), degrees=True)


def shape_coverage(model, fit, truth):
    """The share of the inner face's coordinates that lie in their 90% intervals."""
    shapes = fit.draws.blocks["shape"].reshape(-1, model.shape.rank)[::4]
    draws = [aligned(vertices, truth) for vertices in model.shape.values(shapes)]
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    return inner_face() @ np.mean((low < truth) & (truth < high), axis=1)


def by_yaw(model):
    fitters = photos.PhotoFitter(model), photos.PhotoFitter(model, samples=0, observations=0)
    print(
        "mean face:", [shape_error(model.shape.mean, head(name).truth).round(2) for name in SCANS]
    )
    print(
        "yaw | yaw error, rotation error, shape mm | from landmarks | covered: angles, shape | good"
    )
    for yaw in range(0, 91, 15):
        rows = []
        for shot in (shoot(head(name), yaw, seed) for seed, name in enumerate(SCANS * 3)):
            fits, row = [fitter(shot.photo, shot.clicked) for fitter in fitters], []
            for fit in fits:
                found = np.array([fit.summary[angle] for angle in ANGLES])
                turn = np.degrees((rotation(found) * rotation(shot.angles).inv()).magnitude())
                row += [abs(found[0] - yaw), turn, shape_error(fit.mesh.vertices, shot.truth)]
            summary = fits[0].summary
            for angle, true in zip(ANGLES, shot.angles, strict=True):
                row.append(abs(summary[angle] - true) < 1.645 * summary[f"{angle}_sd"])
            rows.append([*row, shape_coverage(model, fits[0], shot.truth), not summary["warnings"]])
        print(yaw, np.mean(rows, axis=0).round(2), flush=True)


def slides(model):
    """Landmarks that state an sd of 4 pixels and have no noise, so each mean shows its bias."""
    shape, subject = model.shape, head(SCANS[1])
    x, y, _ = shape.mean.T
    # The lowest point of each ear that stands off the head.
    ears = [np.flatnonzero(side * x > 80)[np.argmin(y[side * x > 80])] for side in (-1, 1)]
    ids = (*shape.landmarks.ids, "right ear", "left ear")

    def with_ears(landmarks, vertices):
        return mm.Landmarks(ids, np.vstack([landmarks.points, vertices[ears]]))

    model = photos.FaceModel(
        dataclasses.replace(shape, landmarks=with_ears(shape.landmarks, shape.mean))
    )
    subject = subject._replace(landmarks=with_ears(subject.landmarks, subject.truth))
    alone, both = photos.PhotoFitter(model, observations=0), photos.PhotoFitter(model)
    for yaw, seen in [(0, ids[-2:]), (25, ids[-2:-1])]:
        shot, nine = shoot(subject, yaw, 0, distance=1000), (*FRONT, "39", "42", "8", "33")
        cases = {"ears": (alone, nine + seen), "no ears": (alone, nine), "pixels": (both, nine)}
        for title, (fitter, names) in cases.items():
            stated = np.tile(16 * np.eye(2), (len(names), 1, 1))
            clicked = mm.Landmarks(names, shot.landmarks.select(names).points, stated)
            summary = fitter(shot.photo, clicked).summary
            print(f"yaw {yaw}, {title}: {summary['yaw']:.1f} ± {summary['yaw_sd']:.1f}", flush=True)


def occlusion(model):
    fitters = [photos.PhotoFitter(model, samples=0, occlusion=on) for on in (True, False)]
    print("covered | overlap of the face, of the occluder | shape mm with, without | good")
    for covered in (0, 0.1, 0.2, 0.3, 0.4):
        rows = []
        for seed, name in enumerate(SCANS * 5):
            shot = shoot(head(name), 7 * (seed // 2), 10 + seed, covered=covered)
            fits = [fitter(shot.photo, shot.clicked) for fitter in fitters]
            found, true = fits[0].mask()[shot.face] > 127, ~shot.covered[shot.face]
            pairs = (found, true), (~found, ~true)
            overlaps = [np.sum(a & b) / max(np.sum(a | b), 1) for a, b in pairs]
            errors = [shape_error(fit.mesh.vertices, shot.truth) for fit in fits]
            rows.append([*overlaps, *errors, not fits[0].summary["warnings"]])
        print(covered, np.mean(rows, axis=0).round(2), flush=True)


def near(model):
    """A wide lens at 25 cm, with the default camera."""
    fitter, rows = photos.PhotoFitter(model, samples=0), []
    for seed, name in enumerate(SCANS * 3):
        shot = shoot(head(name), 15 * (seed // 2), 20 + seed, distance=250)
        fit = fitter(shot.photo, shot.clicked)
        errors = (
            abs(fit.summary["yaw"] - shot.angles[0]),
            shape_error(fit.mesh.vertices, shot.truth),
        )
        rows.append([*errors, fit.summary["distance"], not fit.summary["warnings"]])
    print("25 cm: yaw error, shape mm, distance, good", np.mean(rows, axis=0), np.array(rows)[:, 2])


if __name__ == "__main__":
    mm.enable_compilation_cache()
    np.set_printoptions(suppress=True, linewidth=120)
    for part in (by_yaw, slides, occlusion, near):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(ict_model("identity"))
