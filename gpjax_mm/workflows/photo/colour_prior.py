"""The colours of a model that has only a shape.

A Gaussian process, smooth and nearly mirror-symmetric, varies a plain skin. The shape adds what it
can tell: hollows such as nostrils are dark, and lips and brows lie along their landmarks.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.spatial import KDTree

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import Gaussian, MirrorSymmetric
from gpjax_mm.models.approximation import scalar_basis
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.render import facing
from gpjax_mm.workflows.compilation import compiled

_SKIN = np.array([0.78, 0.59, 0.5])
# Of each feature, in logs of RGB: its mean against the skin's, and the sd of its darkness.
_FEATURES = {
    "lips": ((-0.1, -0.27, -0.2), 0.1),
    "brows": ((-0.45, -0.45, -0.42), 0.3),
    "lashes": ((-0.6, -0.6, -0.55), 0.3),
    "seam": ((-0.35, -0.45, -0.4), 0.2),
}
_REDDER, _YELLOWER = np.array([0.5, -0.35, -0.15]), np.array([0.15, 0.25, -0.6])
_FUNCTIONS, _TINTED = 44, 6
_SHADOW, _SHADOW_SD = 0.8, 0.3
_LAMPS, _SHADOW_PIXELS = 40, 192


def colour_prior(reference: Mesh, upright: Mesh, features: dict[str, np.ndarray]) -> LowRankGP:
    """`upright` is the mean face in its own frame; the reference's vertices are its first."""
    count = len(reference.vertices)
    shadows = _shadows(upright)[:count]
    logs = -_SHADOW * shadows[:, :1] * np.array([0.9, 1.05, 1.05])
    modes = [(_SHADOW_SD * shadows, np.ones(3))]
    for name in sorted(features.keys() & _FEATURES.keys()):
        (mean, sd), where = _FEATURES[name], features[name][:, None]
        logs = logs + where * mean
        modes += [(sd * where, np.ones(3)), *[(0.12 * where, _REDDER)] * (name == "lips")]
    albedo = _SKIN * np.exp(logs)
    return with_smooth_colours(LowRankGP(reference, albedo, _basis(albedo, modes)), upright)


def with_smooth_colours(colour: LowRankGP, upright: Mesh, strength: float = 1.0) -> LowRankGP:
    """The model, followed by modes of the smooth Gaussian process."""
    smooth = strength * _smooth_functions(upright)[: len(colour.mean)]
    tinted = [(0.5 * smooth[:, :_TINTED], tint) for tint in (_REDDER, _YELLOWER)]
    added = _basis(colour.mean, [(smooth, np.ones(3)), *tinted])
    return replace(colour, basis=np.concatenate([colour.basis, added], axis=2))


def _basis(albedo: np.ndarray, modes: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Each mode is functions on the face and a tint, by which they multiply the albedo."""
    basis = np.concatenate([where[:, None] * tint[:, None] for where, tint in modes], axis=2)
    return (albedo[..., None] * basis).astype(np.float32)


def _smooth_functions(mesh: Mesh) -> Float[np.ndarray, "n functions"]:
    """They have no mean, because the colour of the whole face cannot be told from the light's."""
    kernel = Gaussian(0.07, 0.8) + Gaussian(0.06, 0.3)
    mirrored = mesh.vertices[:: 1 + len(mesh.vertices) // 500] * [-1, 1, 1]
    spacing = np.sqrt(mesh.vertex_areas().mean())
    if np.median(KDTree(mesh.vertices).query(mirrored)[0]) < 0.05 + spacing:
        kernel = MirrorSymmetric(kernel, flip=False) + Gaussian(0.04, 0.8)
    functions = scalar_basis(mesh, kernel, rank=3 * _FUNCTIONS)
    return functions - mesh.vertex_weights() @ functions


def _shadows(mesh: Mesh) -> Float[np.ndarray, "n 3"]:
    """The share of even light that each vertex loses, and how that leans along x and y."""
    # A model may be open at the back, so the lamps stand in front of it and beside it.
    z, turn = np.linspace(-0.3, 0.99, _LAMPS), 2.399963 * np.arange(_LAMPS)
    toward = np.stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z], 1)
    right = np.stack([-np.sin(turn), np.cos(turn), 0 * z], axis=1)
    rotations = np.stack([right, np.cross(toward, right), toward], axis=1)
    centred = mesh.vertices - mesh.centre()
    centred /= np.linalg.norm(centred, axis=1).max()
    lit, blocked = jax.device_get(
        compiled(_lit)(np.asarray(centred, np.float32), mesh.triangles, rotations)
    )
    weights = np.column_stack([np.ones(_LAMPS), 2 * toward[:, :2]])
    # A vertex that no lamp faces is in the dark.
    return (blocked.T @ weights + [0.5, 0, 0]) / (lit.sum(axis=0) + 0.5)[:, None]


def _lit(
    vertices: Float[Array, "n 3"], triangles: Int[Array, "m 3"], rotations: Float[Array, "k 3 3"]
) -> tuple[Float[Array, "k n"], Float[Array, "k n"]]:
    def one(rotation: Array) -> tuple[Array, Array]:
        centre = jnp.full(2, _SHADOW_PIXELS / 2)
        camera = Camera(rotation, jnp.array([0.0, 0, -20]), 19 * centre, centre)
        cosine, seen = facing(vertices, triangles, camera, (_SHADOW_PIXELS, _SHADOW_PIXELS))
        return cosine.clip(0), cosine.clip(0) * ~seen

    return jax.lax.map(one, rotations)
