"""Oriented samples of a surface that may show only a part of an object, or more than it."""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy.spatial import KDTree

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import principal_axes, sample_surface, space_filling_order
from gpjax_mm.geometry.topology import merged
from gpjax_mm.rotations import rotation_matrix

_SAMPLES, _NORMALS_AVERAGED = 2**13, 6


class Patch(eqx.Module):
    """Points that share `area` equally, relative to `centre`. Every k-th is evenly spread too.

    Each belongs to a `piece`, which may turn about its row of `pivots`.
    """

    centre: Float[Array, "3"]
    area: Float[Array, ""]
    points: Float[Array, "samples 3"]
    normals: Float[Array, "samples 3"]
    piece: Int[Array, " samples"]
    pivots: Float[Array, "pieces 3"]

    def subset(self, kept: Bool[Array, " samples"], count: int) -> "Patch":
        """`count` of the kept points, with repeats if there are fewer, and their area."""
        running = jnp.cumsum(kept)
        rows = jnp.searchsorted(running, (jnp.arange(count) + 0.5) * (running[-1] / count))
        rows = jnp.minimum(rows, len(kept) - 1)
        fields = self.points[rows], self.normals[rows], self.piece[rows]
        return Patch(self.centre, self.area * running[-1] / len(kept), *fields, self.pivots)

    def moved(self, motions: Float[Array, " 6*(pieces-1)"] | None) -> "Patch":
        """With a rotation vector and a shift applied to each piece but the first."""
        if motions is None:
            return self
        turns, shifts = jnp.split(jnp.pad(motions, (6, 0)).reshape(-1, 6), 2, axis=1)
        matrices, pivots = jax.vmap(rotation_matrix)(turns)[self.piece], self.pivots[self.piece]
        points = jnp.sum(matrices * (self.points - pivots)[:, None], axis=2)
        changes = points + pivots + shifts[self.piece], jnp.sum(matrices * self.normals[:, None], 2)
        return eqx.tree_at(lambda patch: (patch.points, patch.normals), self, changes)


def prepare_patch(pieces: Sequence[Mesh]) -> Patch:
    """Samples of repaired meshes in one frame, with normals smoothed over the scan's roughness."""
    samples = sample_surface(merged(pieces), _SAMPLES)
    piece = np.searchsorted(
        np.cumsum([len(p.triangles) for p in pieces]), samples.triangle, "right"
    )
    centre = samples.points.mean(axis=0)
    points = samples.points - centre
    around = samples.normals[KDTree(points).query(points, k=_NORMALS_AVERAGED)[1]]
    # Neighbours on the other side of a thin wall are left out.
    normals = np.einsum("nk,nkd->nd", np.vecdot(around, samples.normals[:, None]) > 0, around)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    order = space_filling_order(points @ principal_axes(points))
    pivots = np.array([mesh.centre() - centre for mesh in pieces])
    fields = centre, samples.area, points[order], normals[order], np.int32(piece[order]), pivots
    return Patch(*on_device(fields))
