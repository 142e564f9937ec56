"""The jobs of `gpjax-mm build` and `gpjax-mm sample`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpjax_mm.errors import InputError, UsageError
from gpjax_mm.io.files import blaming
from gpjax_mm.io.meshes import read_mesh
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.pca import pca_model
from gpjax_mm.workflows.inputs import Notify, landmarks_on


def build_model(
    paths: Sequence[Path],
    landmarks: Path | None,
    notify: Notify,
    *,
    rank: int | None = None,
    register: bool = False,
    mirror: bool = False,
    scale: bool = False,
) -> LowRankGP:
    """The generic prior on one mesh, or the PCA model of several that are in correspondence."""
    stl = [path for path in paths if path.suffix.lower() == ".stl"]
    if stl and len(paths) > 1 and not register:
        raise InputError(
            f"{stl[0]}: STL does not number its vertices, so it cannot be in correspondence; "
            "fit one reference to every mesh (`gpjax-mm build --register`)"
        )
    meshes = [read_mesh(path) for path in paths]
    points = landmarks and landmarks_on(meshes[0], landmarks, notify)
    if len(meshes) == 1:
        with blaming(paths[0]):
            model = generic_model(meshes[0], points, rank=rank)
    else:
        names = [str(path) for path in paths]
        if register:
            from gpjax_mm.workflows.surface.registration import register_meshes

            meshes, names, points = register_meshes(meshes, names, points, notify, mirror=mirror)
        model = pca_model(
            meshes, rank=rank, names=names, landmarks=points, mirror=mirror, scale=scale
        )
    if rank is not None and model.rank < rank:
        notify(f"there are only {model.rank} modes, fewer than the {rank} asked for")
    return model


def random_coefficients(model: LowRankGP, count: int, seed: int) -> dict[str, np.ndarray]:
    """By file stem. A larger count adds shapes and leaves the first ones as they were."""
    draws = np.random.default_rng(seed).standard_normal((count, model.rank))
    width = max(3, len(str(count - 1)))
    return {f"sample_{index:0{width}}": draw for index, draw in enumerate(draws)}


def mode_coefficients(
    model: LowRankGP, modes: Sequence[int], sds: Sequence[float]
) -> dict[str, np.ndarray]:
    """By file stem, for modes counted from one."""
    if max(modes, default=0) > model.rank:
        raise UsageError(f"there is no mode {max(modes)}: the model has {model.rank}")
    if not np.isfinite(sds).all():
        raise UsageError("--sd takes finite numbers")
    return {
        f"mode_{mode:03}_{sd:+g}sd": sd * np.eye(1, model.rank, mode - 1)[0]
        for mode in modes
        for sd in sds
    }
