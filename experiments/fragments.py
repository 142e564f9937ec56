"""Completing cut bones with a model of the others: accuracy, calibration, and rustcpd beside it.

uv run --group experiments python experiments/fragments.py real | chains [femur] [hip]
uv run --group experiments python experiments/fragments.py simulated | peer | resolution
"""

import sys

import jax
import numpy as np
import rustcpd
import trimesh
from bones import print_table
from comparison import Row, record, timed
from learned_bones import CUTS, Population
from map_fits import PRIOR_WEIGHT, even_points
from scipy.stats import chi2

import gpjax_mm as mm
from gpjax_mm.geometry.repair import repaired

RIGHT_POSE = 0.2  # Of the bone's radius: the seen part's mean error. A wrong place has far more.
PROBES = 300
PEER_METHOD = """Wall time and medians over the four [cuts](hard_scans.md#cut-bones) of two femurs.
rustcpd gets our learned model with its error modes, and is told the side. On the missing part, the
distance is to the real surface and the error to the true place: a bone that is completed the wrong
way round can have a small distance."""


def with_probes(model):
    """Landmarks spread by area, since a landmark gets its whole covariance."""
    weights = model.reference.vertex_weights()
    rows = np.random.default_rng(0).choice(len(weights), PROBES, p=weights, replace=False)
    marks = mm.Landmarks(list(map(str, rows)), model.reference.vertices[rows])
    return mm.LowRankGP(model.reference, model.mean, model.basis, marks), rows


def accuracy(points, whole, truth, missing):
    """Whether the pose is right; on the missing part, the distance and the error in place."""
    errors = np.linalg.norm(points - truth, axis=1)
    distance = np.median(mm.locate(whole, points[missing]).distances)
    return (
        errors[~missing].mean() < RIGHT_POSE * whole.radius(),
        distance,
        np.median(errors[missing]),
    )


def score(fit, rows, whole, truth, missing):
    gaps, missing = fit.landmarks.points - truth.vertices[rows], missing[rows]
    squared = np.einsum("ki,kij,kj->k", gaps, np.linalg.inv(fit.landmarks.covariances), gaps)
    inside = np.mean(squared[missing] < chi2.ppf(0.9, 3))
    figures = accuracy(fit.landmarks.points, whole, truth.vertices[rows], missing)
    return *figures, np.median(fit.sd[rows][missing]), inside, fit.summary["verdict"] == "good"


def summary(name, scores):
    right, distance, error, sd, inside, good = np.transpose(scores)
    counts = [f"{int(column.sum())} of {len(right)}" for column in (right, good)]
    return [name, *counts, *np.median([distance, error, sd], axis=1), f"{inside.mean():.0%}"]


HEADER = ["", "poses right", "good", "distance", "error", "sd", "in the 90% region"]


def real(*kinds):
    for kind in kinds or ("femur", "hip"):
        population, scores = Population(kind), {name: [] for name in CUTS}
        for index, (bone, truth) in enumerate(
            zip(population.bones, population.registered, strict=True)
        ):
            model, rows = with_probes(population.model_without(index))
            fitter = mm.SurfaceFitter(model, partial=True, samples=0, detail=False)
            for number, (name, cut) in enumerate(CUTS.items()):
                piece, *known = population.cut(bone.mesh, truth, *cut, seed=4 * index + number)
                scores[name].append(score(fitter(piece), rows, *known))
        scores["all"] = np.concatenate(list(scores.values()))
        print_table([kind, *HEADER[1:]], [summary(*item) for item in scores.items()])


def chains(*kinds):
    """The default chains beside the Laplace approximation, on one cut of each bone."""
    for kind in kinds or ("femur", "hip"):
        population, scores = Population(kind), {0: [], None: []}
        for index, truth in enumerate(population.registered):
            model, rows = with_probes(population.model_without(index))
            cut, seed = [*CUTS.values()][index % 4], 4 * index + index % 4
            piece, *known = population.cut(population.bones[index].mesh, truth, *cut, seed=seed)
            for samples, found in scores.items():
                fit = mm.fit_surface(model, piece, partial=True, samples=samples, detail=False)
                found.append(score(fit, rows, *known))
        rows = [summary("Laplace", scores[0]), summary("chains", scores[None])]
        print_table([kind, *HEADER[1:]], rows)


def simulated(count=32):
    """Targets drawn from the model that fits them."""
    population, table = Population("hip"), []
    models = {
        "generic prior": mm.generic_model(population.reference.mesh),
        "learned from 18": population.model_without(0),
    }
    for name, model in models.items():
        (model, rows), scores = with_probes(model), []
        fitter = mm.SurfaceFitter(model, partial=True, samples=0, detail=False)
        for seed, vertices in enumerate(model.sample(jax.random.key(0), count)):
            truth, cut = model.reference.with_vertices(vertices), [*CUTS.values()][seed % 4]
            piece, *known = population.cut(truth, truth, *cut, seed=seed)
            scores.append(score(fitter(piece), rows, *known))
        table.append(summary(name, scores))
    print_table(HEADER, table)


def peer():
    population, results = Population("femur"), {"gpjax_mm": [], "rustcpd": []}
    for index in (1, 2):
        fitter = mm.SurfaceFitter(population.model_without(index), partial=True, samples=0)
        model, rows = with_probes(fitter.solver.model)
        mean, basis = model.at(even_points(model.reference))
        basis = np.float64(basis).reshape(-1, model.rank)
        variances = np.sum(basis**2, axis=0)
        prior = (mean, basis / np.sqrt(variances), variances)

        def theirs(points, prior=prior):
            start = rustcpd.pose_initialize(prior[0], points, *prior[1:], **PRIOR_WEIGHT)
            options = {"initial_state": start.state, "normalize": True, **PRIOR_WEIGHT}
            return rustcpd.register_atlas(points, *prior, **options)

        for number, cut in enumerate(CUTS.values()):
            bone, truth = population.bones[index].mesh, population.registered[index]
            piece, whole, truth, missing = population.cut(bone, truth, *cut, seed=number)
            known = whole, truth.vertices[rows], missing[rows]
            fit = fitter(piece)  # Also compiles.
            _, seconds = timed(lambda p=piece, f=fitter: f.solver.partial([repaired(p)], None))
            results["gpjax_mm"].append([*accuracy(fit.mesh.vertices[rows], *known), *seconds])
            end, seconds = timed(theirs, even_points(piece))
            points = model.values(end.coefficients / np.sqrt(variances))[rows]
            points = end.scale * points @ end.rotation + end.translation
            results["rustcpd"].append([*accuracy(points, *known), *seconds])
    seconds = [np.median(rows, axis=0)[3] for rows in results.values()]
    found = [
        "{:.0f} poses, distance {:.1f}, error {:.3g}".format(np.sum(r, 0)[0], *np.median(r, 0)[1:3])
        for r in results.values()
    ]
    record("fragments", [Row("MAP of a cut femur", "rustcpd", *seconds, *found)], PEER_METHOD)


def resolution():
    """The sd with sixteen times the triangles in the target, and then in the model."""

    def finer(mesh):
        return mm.Mesh(
            *trimesh.remesh.subdivide(*trimesh.remesh.subdivide(mesh.vertices, mesh.triangles))
        )

    population = Population("hip")
    model, table = population.model_without(1), []
    fitters = [
        mm.SurfaceFitter(m, partial=True, samples=0)
        for m in (model, model.resample(finer(model.reference)))
    ]
    for name, cut in CUTS.items():
        piece = population.cut(population.bones[1].mesh, population.registered[1], *cut, seed=0)[0]
        sds = [fitters[0](piece).sd, fitters[0](finer(piece)).sd, fitters[1](piece).sd]
        table.append([name, *(np.median(sd[: len(sds[0])]) for sd in sds)])
    print_table(["median sd", "as it is", "finer target", "finer model"], table)


if __name__ == "__main__":
    mm.enable_compilation_cache()
    globals()[sys.argv[1]](*sys.argv[2:])
