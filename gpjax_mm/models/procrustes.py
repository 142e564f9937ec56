"""Alignment of shapes that are in correspondence."""

import numpy as np
from jaxtyping import Float

_MOST_ROUNDS = 100


def centred(
    shapes: Float[np.ndarray, "*batch n 3"], weights: Float[np.ndarray, " n"]
) -> Float[np.ndarray, "*batch n 3"]:
    return shapes - (weights @ shapes)[..., None, :]


def radii(
    shapes: Float[np.ndarray, "*batch n 3"], weights: Float[np.ndarray, " n"]
) -> Float[np.ndarray, "*batch"]:
    """The root mean square distance of each shape from its centroid."""
    return np.sqrt((weights @ centred(shapes, weights) ** 2).sum(axis=-1))


def align(
    shapes: Float[np.ndarray, "*batch n 3"],
    target: Float[np.ndarray, "n 3"],
    weights: Float[np.ndarray, " n"],
    *,
    scale: bool = False,
) -> Float[np.ndarray, "*batch n 3"]:
    """Each shape moved rigidly as close to the target as it goes, and with `scale` to its size.

    `weights` sum to one, like `Mesh.vertex_weights`.
    """
    shapes = centred(shapes, weights)
    left, _, right = np.linalg.svd(shapes.mT @ (weights[:, None] * centred(target, weights)))
    left[..., -1] *= np.linalg.det(left @ right)[..., None]  # Never a reflection.
    rotations = left @ right
    if scale:
        rotations *= (radii(target, weights) / radii(shapes, weights))[..., None, None]
    return shapes @ rotations + weights @ target


def generalised_procrustes(
    shapes: Float[np.ndarray, "count n 3"], weights: Float[np.ndarray, " n"], *, scale: bool = False
) -> Float[np.ndarray, "count n 3"]:
    """The shapes aligned to their own mean, in the pose of the first; with `scale`, at its size."""
    first, radius = shapes[0], radii(shapes[0], weights)
    mean = first
    for _ in range(_MOST_ROUNDS):
        shapes = align(shapes, mean, weights, scale=scale)
        previous, mean = mean, align(shapes.mean(axis=0), first, weights, scale=scale)
        if radii(mean - previous, weights) < 1e-9 * radius:
            break
    return shapes
