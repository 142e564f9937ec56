"""Models learned from examples: PCA and probabilistic PCA (thesis 2.1.5, 2.2.3 and 2.2.4)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.models.correspondence import handedness, require_correspondence
from gpjax_mm.models.examples import as_values
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.memory import require_memory
from gpjax_mm.models.modes import principal_modes, recombine
from gpjax_mm.models.procrustes import generalised_procrustes, radii

# Differences below this share of the size are the rounding of float32 files.
_ROUNDING = 1e-6
_LARGEST_SIZE_RATIO = 8.0  # Just below the factor between millimetres and centimetres.


def pca_model(
    meshes: Sequence[Mesh],
    *,
    rank: int | None = None,
    names: Sequence[str] | None = None,
    landmarks: Landmarks | None = None,
    align: bool = True,
    scale: bool = False,
    mirror: bool = False,
    probabilistic: bool = False,
) -> LowRankGP:
    """The shape model of meshes in correspondence. Its reference is their mean.

    It has at most `rank` modes, and at most one fewer than there are meshes. `names` are for
    messages. `landmarks` are on the first mesh, whose pose the model takes. `align` removes the
    poses by generalised Procrustes analysis, and `scale` the sizes with them. `mirror` reflects
    closed meshes of the other side. `probabilistic` keeps what `rank` leaves out as noise.
    """
    names = [f"mesh {index}" for index in range(len(meshes))] if names is None else names
    if len(meshes) < 2 or len(names) != len(meshes):
        raise InputError(
            f"PCA needs two or more meshes, each with a name; got {len(meshes)} and {len(names)} "
            "names. For one mesh, build a model from a kernel"
        )
    if (scale or mirror) and not align:
        raise InputError("`scale` and `mirror` are part of the alignment, so they need `align`")
    first = meshes[0]
    _require_room(len(meshes), first.vertices.size)
    require_correspondence(meshes, names)
    shapes = _of_one_side(meshes, names, mirror)
    weights = first.vertex_weights()
    if not scale:
        _require_one_unit(radii(shapes, weights), names)
    if align:
        shapes = generalised_procrustes(shapes, weights, scale=scale)
    reference = first.with_vertices(shapes.mean(axis=0))
    if radii(shapes - reference.vertices, weights).max() < 10 * _ROUNDING * first.radius():
        raise InputError(
            f"{names[0]} and the other meshes have identical shapes, so there is no variation to "
            "learn: give different examples, or one mesh for a model built from a kernel"
        )
    if landmarks is not None:
        still = np.zeros((*first.vertices.shape, 1), dtype=np.float32)
        points, _ = LowRankGP(first, reference.vertices, still).at(landmarks.points)
        landmarks = Landmarks(landmarks.ids, points, landmarks.covariances, landmarks.space)
    model = _learn(reference, shapes, first.radius(), rank, probabilistic)
    return replace(model, landmarks=landmarks)


def pca_of_values(
    reference: Mesh,
    examples: ArrayLike,
    *,
    rank: int | None = None,
    landmarks: Landmarks | None = None,
    probabilistic: bool = False,
) -> LowRankGP:
    """The model of per-vertex values, such as colours or expressions, given as (count, n, dim)."""
    shape = np.shape(examples)
    if len(shape) != 3 or shape[0] < 2:
        raise InputError(f"PCA needs two or more examples as (count, vertices, dim), got {shape}")
    _require_room(shape[0], shape[1] * shape[2])
    values = as_values(examples, (len(reference.vertices), shape[2]))
    size = max(np.sqrt(np.var(values, axis=(0, 1)).sum()), _ROUNDING * np.abs(values).max())
    return replace(_learn(reference, values, size, rank, probabilistic), landmarks=landmarks)


def _learn(
    reference: Mesh,
    values: Float[np.ndarray, "count n dim"],
    size: float,
    rank: int | None,
    probabilistic: bool,
) -> LowRankGP:
    if rank is not None and rank < 1:
        raise InputError(f"`rank` must be at least 1, got {rank}")
    count, vertices, dim = values.shape
    mean = values.mean(axis=0)
    deviations = np.ascontiguousarray((values - mean).transpose(1, 2, 0)) / np.sqrt(count - 1)
    variances, rotation = principal_modes(deviations, reference.vertex_weights())
    available = np.count_nonzero(variances > (_ROUNDING * size) ** 2)
    if not available:
        raise InputError("the examples are identical, so there is no variation to learn")
    rank = min(rank or count, int(available))
    mixing, noise = rotation[:, :rank], 0.0
    if probabilistic:
        if rank == available:
            raise InputError(
                f"probabilistic PCA takes its noise from the modes left out: give a `rank` below "
                f"{available}"
            )
        # Tipping and Bishop's estimates, for variances that are averages over the vertices.
        noise = float(variances[rank:].sum() / (dim - rank / vertices))
        mixing = mixing * np.sqrt(np.maximum(1 - noise / vertices / variances[:rank], 0))
    basis = recombine(deviations, mixing).astype(np.float32)
    return LowRankGP(reference, mean, basis, noise_variance=noise)


def _of_one_side(
    meshes: Sequence[Mesh], names: Sequence[str], mirror: bool
) -> Float[np.ndarray, "count n 3"]:
    """Left and right bones in one model would make the side its first mode."""
    shapes = np.stack([mesh.vertices for mesh in meshes])
    sides = np.array([handedness(meshes[0].with_vertices(shape)) for shape in shapes])
    mirrored = sides * sides[0] < 0
    if mirrored.any() and not mirror:
        raise InputError(
            f"{names[int(np.argmax(mirrored))]} is a mirror image of {names[0]}: use meshes of one "
            "side, or have them reflected with `mirror`"
        )
    shapes[mirrored, :, 0] *= -1
    return shapes


def _require_one_unit(sizes: Float[np.ndarray, " count"], names: Sequence[str]) -> None:
    small, large = int(np.argmin(sizes)), int(np.argmax(sizes))
    if sizes[large] > _LARGEST_SIZE_RATIO * sizes[small]:
        raise InputError(
            f"{names[large]} is {sizes[large] / sizes[small]:.0f} times the size of "
            f"{names[small]}: convert them to one unit, or remove size with `scale`"
        )


def _require_room(count: int, numbers: int) -> None:
    require_memory(
        8 * count * (4 * numbers + 3 * count),
        f"PCA of {count:,} examples of {numbers:,} numbers",
        "use fewer examples or a coarser reference",
    )
