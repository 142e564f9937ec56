"""Generic priors against a learned one, and the gain from augmenting (thesis chapter 3).

    python experiments/priors.py [face] [femur] [hip]

Run with GPJAX_MM_DATA set to the folder that holds data/. Pictures go to experiments/output/.

The faces are draws from the ICT-FaceKit's linear model, not scans. The bones are brought into
correspondence by our own generic prior, which favours generic priors here.
"""

import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.simplify import simplify
from gpjax_mm.io.meshes import read_mesh, write_mesh
from gpjax_mm.kernels import Gaussian, MirrorSymmetric, MultiScaleBSpline
from gpjax_mm.models.approximation import low_rank_model, total_variance
from gpjax_mm.models.augmentation import augment, localise
from gpjax_mm.models.correspondence import handedness
from gpjax_mm.models.metrics import generalisation, reconstruction_errors, specificity
from gpjax_mm.models.pca import pca_model
from gpjax_mm.models.procrustes import align
from gpjax_mm.models.regions import fading_weights

DATA = Path(os.environ["GPJAX_MM_DATA"], "data")
OUTPUT = Path(__file__).parent / "output"
GENERIC_RANK, AUGMENTED_RANK = 200, 300  # As in the thesis.
BONE_FOLDS = 3


class Study(NamedTuple):
    name: str
    credit: str
    # Training meshes and named sets of test meshes, for each fold.
    folds: list[tuple[list[Mesh], dict[str, list[Mesh]]]]
    # The thesis's lengths are for faces; other objects get them in proportion to their radius.
    unit: float
    is_symmetric: bool


def face_kit():
    kit = np.load(DATA / "ict_face/ict_face.npz")
    return Mesh(kit["mean"], kit["triangles"]), kit["identity_modes"], kit["expression_modes"]


def face_study():
    """Fifty training faces: with more than a hundred, PCA would span the whole source model."""
    mean, identities, expressions = face_kit()
    rng = np.random.default_rng(0)
    faces = mean.vertices + np.tensordot(rng.normal(size=(100, len(identities))), identities, 1)
    # Neutral training faces are biased against these, as the thesis's young ones were against old.
    active = rng.random((50, len(expressions))).argsort(axis=1) < 3
    expressive = faces[50:] + np.tensordot(active * rng.random(active.shape), expressions, 1)
    training, neutral, expressive = (
        [mean.with_vertices(shape) for shape in shapes]
        for shapes in (faces[:50], faces[50:], expressive)
    )
    folds = [(training, {"neutral": neutral, "expressive": expressive})]
    return Study("face", "ICT-FaceKit, USC ICT, MIT licence", folds, 1.0, is_symmetric=True)


def registered_bones(name):
    """The first bone fitted to each of the others, all reflected to its side."""
    first, *targets = sorted((DATA / f"vsd_{name}/meshes").iterdir())
    folder = OUTPUT / f"registered_{name}"
    folder.mkdir(exist_ok=True)
    reference = simplify(read_mesh(first), 10_000)
    write_mesh(folder / "reference.ply", reference)
    command = [
        Path(sys.executable).with_name("gpjax-mm"),
        "fit",
        folder / "reference.ply",
        *targets,
    ]
    options = ["--mirror", "--samples", "0", "--no-report", "-o", folder]
    subprocess.run([*command, *options], check=True, stdout=sys.stderr)
    bones = [reference]
    for target in targets:
        bone = reference.with_vertices(read_mesh(folder / target.stem / "fit.ply").vertices)
        bones.append(bone.with_vertices(bone.vertices * handedness(bone) * handedness(reference)))
    # With its long axis vertical, and seen along the direction in which the bone is thinnest.
    axes = np.linalg.eigh(np.cov(reference.vertices.T))[1][:, [1, 2, 0]]
    upright = (reference.vertices - reference.centre()) @ axes * np.linalg.det(axes)
    shapes = align(np.stack([bone.vertices for bone in bones]), upright, reference.vertex_weights())
    return [reference.with_vertices(shape) for shape in shapes]


def bone_study(name):
    bones = registered_bones(name)
    folds = [
        (
            [bone for index, bone in enumerate(bones) if index % BONE_FOLDS != fold],
            {"held out": bones[fold::BONE_FOLDS]},
        )
        for fold in range(BONE_FOLDS)
    ]
    unit = bones[0].radius() / face_kit()[0].radius()
    credit = "VSDFullBodyBoneModels, M. C. M. Fischer, CC BY-NC-SA"
    return Study(name, credit, folds, unit, is_symmetric=False)


def posed(meshes, model):
    shapes = np.stack([mesh.vertices for mesh in meshes])
    return align(shapes, model.mean, model.reference.vertex_weights())


def bspline(levels, study, reference):
    """Levels j with the thesis's γ(j) = 2^(-j/2)."""
    levels = np.array(levels)
    return MultiScaleBSpline(2 ** (-levels / 4), 2.0**-levels * study.unit, reference.centre())


def with_variance(kernel, variance, reference):
    return kernel * (variance / total_variance(reference, kernel))


def generic_priors(learned, study):
    """Thesis Table 3.1: each kernel has the total variance of the training set."""
    reference = learned.reference
    spline = bspline([-3, -4, -5], study, reference)
    kernels = {"Gaussian": Gaussian(1.0, 40.0 * study.unit), "B-spline": spline}
    if study.is_symmetric:
        symmetric = MirrorSymmetric(spline, point=reference.centre())
        kernels |= {"symmetric": symmetric, "nearly symmetric": symmetric + spline}
    variance = learned.total_variance()
    return {
        name: low_rank_model(
            reference, with_variance(kernel, variance, reference), rank=GENERIC_RANK
        )
        for name, kernel in kernels.items()
    }


def augmented_priors(learned, training, study):
    """Thesis 3.2. The region comes from the training set alone, so the test set stays unseen."""
    reference, unit = learned.reference, study.unit
    broad = Gaussian(np.sqrt(10.0) * unit, 100.0 * unit)
    half_of_added = (AUGMENTED_RANK - learned.rank) // 2
    trial = augment(pca_model(training[::2]), broad, added_rank=half_of_added)
    errors = reconstruction_errors(trial, posed(training[1::2], trial))
    weights, mean_errors = reference.vertex_weights(), errors.mean(axis=0)
    worst_quarter = np.quantile(mean_errors, 0.75, weights=weights, method="inverted_cdf")
    region = fading_weights(reference, mean_errors > worst_quarter, 10.0 * unit)
    fine = bspline([-2, -3, -4], study, reference)
    fine = with_variance(fine, np.mean(errors**2 @ weights), reference)
    once = augment(learned, broad, added_rank=half_of_added)
    return {
        "PCA, localised": localise(learned, 100.0 * unit, rank=AUGMENTED_RANK),
        "PCA + Gaussian": once,
        "PCA + Gaussian + regional B-spline": augment(
            once, fine, region=region, added_rank=AUGMENTED_RANK - once.rank
        ),
    }


def evaluate(study):
    """Scores averaged over the folds, with the last fold's models and per-vertex errors."""
    scores = defaultdict(list)
    for training, tests in study.folds:
        learned = pca_model(training)
        models = {"mean alone": replace(learned, basis=learned.basis[..., :0]), "PCA": learned}
        models |= generic_priors(learned, study) | augmented_priors(learned, training, study)
        seen, unseen = posed(training, learned), [posed(test, learned) for test in tests.values()]
        for name, model in models.items():
            fits = [generalisation(model, test) for test in unseen]
            scores[name].append([specificity(model, seen, jax.random.key(0)), *fits])
    errors = {
        name: [reconstruction_errors(model, test).mean(axis=0) for test in unseen]
        for name, model in models.items()
        if name.startswith("PCA")
    }
    return {name: np.mean(rows, axis=0) for name, rows in scores.items()}, models, errors


def draw(axis, mesh, colours=None):
    """Flat shading seen from +z, far triangles first."""
    normals = mesh.area_vectors()
    light = np.abs(normals @ [0.3, 0.3, 0.9]) / np.linalg.norm(normals, axis=1).clip(1e-12)
    surface = np.array([0.9, 0.85, 0.78]) if colours is None else colours[mesh.triangles].mean(1)
    shaded = surface * (0.3 + 0.7 * light[:, None])
    corners = mesh.vertices[mesh.triangles]
    order = np.argsort(corners[..., 2].mean(axis=1))
    axis.add_collection(
        PolyCollection(corners[order, :, :2], facecolors=shaded[order], antialiased=False)
    )
    axis.autoscale()
    axis.set(aspect="equal", xticks=[], yticks=[], frame_on=False)


def wrapped(name):
    return name.replace(" + regional", "\n+ regional")


def save(figure, study, subject):
    figure.supxlabel(f"Data: {study.credit}", fontsize=8)
    figure.savefig(OUTPUT / f"priors_{study.name}_{subject}.png", dpi=110)
    plt.close(figure)


def plot_scores(study, scores, test_names):
    figure, axes = plt.subplots(
        1, len(test_names), figsize=(3.5 + 4 * len(test_names), 4), layout="constrained"
    )
    for column, axis in enumerate(np.atleast_1d(axes), start=1):
        for (name, row), marker in zip(scores.items(), "xosD^v<>P", strict=False):
            axis.plot(row[0], row[column], marker, label=name, markersize=8, alpha=0.8)
        axis.set(xlabel="specificity, mm", ylabel="generalisation, mm", ylim=(0, None))
        axis.set_title(f"{study.name}, {test_names[column - 1]}: bottom left is best")
    figure.legend(list(scores), loc="outside right upper")
    save(figure, study, "scores")


def plot_samples(study, models):
    shown = {name: model for name, model in models.items() if model.rank}
    figure, axes = plt.subplots(
        2, len(shown), figsize=(2 * len(shown), 5.8), sharex=True, sharey=True, layout="constrained"
    )
    for column, (name, model) in zip(axes.T, shown.items(), strict=True):
        column[0].set_title(wrapped(name), fontsize=10)
        for axis, shape in zip(column, model.sample(jax.random.key(1), 2), strict=True):
            draw(axis, model.reference.with_vertices(shape))
    save(figure, study, "samples")


def plot_errors(study, reference, errors, test_names):
    size = (2.4 * len(errors) + 1, 0.6 + 3 * len(test_names))
    figure, axes = plt.subplots(
        len(test_names), len(errors), figsize=size, squeeze=False, layout="constrained"
    )
    for row, test_name in enumerate(test_names):
        scale = plt.cm.ScalarMappable(plt.Normalize(0, np.quantile(errors["PCA"][row], 0.98)))
        for axis, (name, values) in zip(axes[row], errors.items(), strict=True):
            draw(axis, reference, scale.to_rgba(values[row])[:, :3])
            axis.set_title(wrapped(name), fontsize=10)
        figure.colorbar(scale, ax=axes[row], label=f"{test_name}: mean error, mm", extend="max")
    save(figure, study, "errors")


def report(study):
    scores, models, errors = evaluate(study)
    test_names = list(study.folds[0][1])
    print(f"\n## {study.name}: lengths are the thesis's times {study.unit:.2f}; distances in mm\n")
    header = ["prior", "rank", "specificity", *(f"generalisation, {name}" for name in test_names)]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for name, row in scores.items():
        print(f"| {name} | {models[name].rank} | " + " | ".join(f"{x:.2f}" for x in row) + " |")
    plot_scores(study, scores, test_names)
    plot_samples(study, models)
    plot_errors(study, models["PCA"].reference, errors, test_names)


if __name__ == "__main__":
    OUTPUT.mkdir(exist_ok=True)
    for name in sys.argv[1:] or ["face", "femur", "hip"]:
        report(face_study() if name == "face" else bone_study(name))
