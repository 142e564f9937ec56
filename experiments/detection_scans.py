"""The real head scans from random poses: detections, and the geometric pose search.

python experiments/detection_scans.py networks|forests|geometric POSES [SCAN...]

As in the thesis, the truth is the Procrustes alignment of the mean's landmarks to the scan's, the
position error is their mean distance, and the angle error is the whole turn from that truth.
"""

import dataclasses
import sys
import time

import numpy as np
from detection_data import DATA
from photo_data import head, ict_model
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import detectors

CORNERS = ("36", "39", "42", "45", "48", "54")
NAMES = ("james", "lee_perry_smith", "humface", "dummyhead")


def rigid(source, target):
    """The rotation and the translation that bring one set of points nearest to another."""
    turn = Rotation.align_vectors(target - target.mean(axis=0), source - source.mean(axis=0))[0]
    return turn, target.mean(axis=0) - turn.apply(source.mean(axis=0))


def known_points(name, mesh):
    if (path := DATA / f"head_scans/{name}.json").exists():
        known = mm.read_landmarks(path)
        return known.select(CORNERS) if set(CORNERS) <= set(known.ids) else known
    registered = head(name)  # Model-labelled, by a registration.
    turn, shift = rigid(registered.mesh.vertices, mesh.vertices)
    return mm.Landmarks(CORNERS, turn.apply(registered.landmarks.select(CORNERS).points) + shift)


def main(method, poses, *names):
    mm.enable_compilation_cache()
    model = ict_model().shape
    fitter = mm.SurfaceFitter(model, partial=True, samples=0) if method == "geometric" else None
    detector = detectors.load_detector("forests" if method == "forests" else None)

    def placed(scan, ids, seed):
        """The mean's landmarks under the rigid pose that was found."""
        own = model.landmarks.select(ids).points
        if fitter:
            turn, shift = rigid(own, fitter(scan.mesh).landmarks.select(ids).points)
            return turn.apply(own) + shift
        found = detectors.align_scan(model, scan, detector=detector, seed=seed)
        if found is None:
            return None
        centre = found.scale * found.rotation @ own.mean(axis=0) + found.translation
        return (own - own.mean(axis=0)) @ found.rotation.T + centre

    print("scan | within 10 mm and 15° | median mm (Procrustes) | median and worst ° | CPU s")
    for name in names or NAMES:
        scan = detectors.read_scan(DATA / f"head_scans/{name}.ply")
        known, results = known_points(name, scan.mesh), []
        own = model.landmarks.select(known.ids).points
        turn, shift = rigid(own, known.points)
        least = np.linalg.norm(turn.apply(own) + shift - known.points, axis=1).mean()
        for seed in range(int(poses)):
            rng = np.random.default_rng(seed)
            pose, offset = Rotation.random(rng=rng), rng.uniform(-1000, 1000, 3)
            moved = scan.mesh.with_vertices(pose.apply(scan.mesh.vertices) + offset)
            began = time.process_time()
            points = placed(dataclasses.replace(scan, mesh=moved), known.ids, seed)
            errors = np.inf, 180.0
            if points is not None:
                back = pose.inv().apply(points - offset)
                angle = np.degrees((rigid(own, back)[0] * turn.inv()).magnitude())
                errors = np.linalg.norm(back - known.points, axis=1).mean(), angle
            results.append((*errors, time.process_time() - began))
        gaps, angles, seconds = np.transpose(results)
        print(
            f"{name} | {np.sum((gaps < 10) & (angles < 15))}/{poses} | {np.median(gaps):.1f} "
            f"({least:.1f}) | {np.median(angles):.1f}, {angles.max():.1f} | "
            f"{np.median(seconds):.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
