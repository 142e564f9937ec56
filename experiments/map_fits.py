"""Accuracy and warm time of the MAP on real bones, beside rustcpd with the same prior.

    uv run --group experiments python experiments/map_fits.py [femur] [hip]

rustcpd is told each bone's side and gets its points for free; our time includes indexing the
target and trying both sides.
"""

import sys
import time

import jax
import numpy as np
import rustcpd
from bones import load_bones, print_table

import gpjax_mm as mm
from gpjax_mm.geometry.gaps import Gaps
from gpjax_mm.geometry.sampling import sample_surface, space_filling_order
from gpjax_mm.likelihoods.pose import orientation
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.surface.fit import find_mode
from gpjax_mm.workflows.surface.template import centred

PEER_POINTS = 1024  # As many as ours uses. With 4,096 it is several times slower.
PRIOR_WEIGHT = {"lambda_regularization": 1.0}  # The prior as it is; 0.1, the default, does worse.
RIGHT_POSE = 10.0  # Mean landmark error in mm; a flipped bone has several times this.


def timed(function, *args, **kwargs):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*args, **kwargs)
    return result, np.array([time.perf_counter() - wall, time.process_time() - cpu])


def even_points(mesh):
    points = sample_surface(mesh, 16 * PEER_POINTS).points
    return points[space_filling_order(points)][::16]


def ours(model):
    template, centre = mm.prepare_model(model), model.reference.centre()

    @single_threaded_blas()
    def solve(mesh):
        surface, _, offset = centred(template, mm.prepare_surface(mesh), None)
        return jax.device_get((compiled(find_mode)(template, surface, None, np.True_), offset))

    solve(model.reference)  # Compiles.

    def fit(bone, is_mirrored):
        (mode, offset), seconds = timed(solve, bone.mesh)
        params = mode.params
        matrix = np.asarray(orientation(params["rotation"], mode.handedness))
        shift = centre + params["translation"] + offset
        return params["shape"], lambda x: (x - centre) @ matrix.T + shift, seconds, seconds

    return fit


def peer(model):
    mean, basis = model.at(even_points(model.reference))
    basis = np.float64(basis).reshape(-1, model.rank)
    variances = np.sum(basis**2, axis=0)
    prior = (mean, basis / np.sqrt(variances), variances)

    def fit(bone, is_mirrored):
        flip = np.array([-1 if is_mirrored else 1, 1, 1])
        points = even_points(bone.mesh) * flip
        start, searching = timed(rustcpd.pose_initialize, mean, points, *prior[1:], **PRIOR_WEIGHT)
        end, deforming = timed(
            rustcpd.register_atlas,
            points,
            *prior,
            initial_state=start.state,
            normalize=True,
            **PRIOR_WEIGHT,
        )

        def place(x):
            return (end.scale * x @ end.rotation + end.translation) * flip

        return end.coefficients / np.sqrt(variances), place, searching + deforming, deforming

    return fit


def compare(kind):
    reference, bones = load_bones(kind)
    model = mm.generic_model(reference.mesh)
    anchors, anchor_basis = model.at(reference.landmarks.points)
    methods = {"gpjax_mm": ours(model), "rustcpd": peer(model)}
    results = {name: [] for name in methods}
    for name, fit in methods.items():
        for bone in bones:
            shape, place, whole, deforming = fit(bone, bone.is_left != reference.is_left)
            mesh = model.reference.with_vertices(place(model.values(shape)))
            errors = place(anchors + anchor_basis @ shape) - bone.landmarks.points
            error = np.linalg.norm(errors, axis=1).mean()
            gaps = Gaps.between(mesh, bone.mesh)
            results[name].append([gaps.mean, gaps.hausdorff, error, *whole, *deforming])
    medians = {name: np.median(rows, axis=0) for name, rows in results.items()}
    right = {name: np.sum(np.array(rows)[:, 2] < RIGHT_POSE) for name, rows in results.items()}
    print(f"{kind}: medians over {len(bones)} bones, rank {model.rank}\n")
    header = ["", "poses right", "mean distance", "Hausdorff", "landmark error", "wall s", "CPU s"]
    print_table(header, [[name, right[name], *medians[name][:5]] for name in methods])
    ratios = medians["rustcpd"][3:].reshape(2, 2) / medians["gpjax_mm"][3:5]
    stages = ["all of rustcpd", "`register_atlas` alone"]
    rows = [[stage, *ratio] for stage, ratio in zip(stages, ratios, strict=True)]
    print_table(["our whole fit is faster than", "wall", "CPU"], rows)


if __name__ == "__main__":
    mm.enable_compilation_cache()
    for kind in sys.argv[1:] or ("femur", "hip"):
        compare(kind)
