"""Accuracy and warm time of the MAP on real bones, beside rustcpd. compare.py runs it."""

from importlib.metadata import version

import jax
import numpy as np
import rustcpd
from bones import load_bones
from comparison import Row, record, timed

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
METHOD = f"""Wall time and medians over 18 bones in random poses, under the generic prior. rustcpd
{version("rustcpd")} runs `pose_initialize` and `register_atlas` with that prior on 1,024 points,
and is told the side. Our time includes indexing the target and searching both sides, and leaves out
the fine stage. The results are the right poses, the mean and the Hausdorff distance, and the
carried landmarks' mean error; one rater's click is a median 3.0 off on a femur and 2.1 on a hip
bone."""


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
    for bone in bones:  # In turns, so that a machine's drift reaches both.
        for name, fit in methods.items():
            shape, place, whole, deforming = fit(bone, bone.is_left != reference.is_left)
            mesh = model.reference.with_vertices(place(model.values(shape)))
            errors = place(anchors + anchor_basis @ shape) - bone.landmarks.points
            error = np.linalg.norm(errors, axis=1).mean()
            gaps = Gaps.between(mesh, bone.mesh)
            results[name].append([gaps.mean, gaps.hausdorff, error, whole[0], deforming[0]])
    mine, theirs = (np.median(rows, axis=0) for rows in results.values())
    found = list(map(described, results.values()))
    return [
        Row(f"MAP of a {kind}", "rustcpd", mine[3], theirs[3], *found),
        Row("the same", "its `register_atlas` alone", mine[3], theirs[4]),
    ]


def described(rows):
    mean, hausdorff, error = np.median(rows, axis=0)[:3]
    right = np.sum(np.array(rows)[:, 2] < RIGHT_POSE)
    return f"{right} poses, distance {mean:.2f} (most {hausdorff:.1f}), landmarks {error:.2f}"


if __name__ == "__main__":
    mm.enable_compilation_cache()
    record("bones", compare("femur") + compare("hip"), METHOD)
