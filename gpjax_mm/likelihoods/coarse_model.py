"""A shape model on a coarse mesh, so that a fit costs the same for any reference."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gpjax_mm.geometry.arrays import on_device, padded
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.seed_grid import SeedGrid, seed_grid
from gpjax_mm.geometry.simplify import simplify
from gpjax_mm.geometry.topology import neighbours
from gpjax_mm.geometry.walk import Match, walk
from gpjax_mm.models.low_rank import LowRankGP

_PULLBACKS, _STEPS = 4, 4


class CoarseModel(eqx.Module):
    """Nodes that move with the model, in coordinates relative to `centre`.

    `points` lie on the model's surface. `vertices` lie just off it, where their flat triangles
    follow the curved surface best; both take the same displacement.
    """

    centre: Float[Array, "3"]
    points: Float[Array, "nodes 3"]
    vertices: Float[Array, "nodes 3"]
    normals: Float[Array, "nodes 3"]
    weights: Float[Array, " nodes"]
    basis: Float[Array, "nodes 3 rank"]
    triangles: Int[Array, "triangles 3"]
    neighbours: Int[Array, "triangles 3"]
    grid: SeedGrid

    def displacement(self, coefficients: Float[Array, " rank"]) -> Float[Array, "nodes 3"]:
        rows = self.basis.reshape(-1, self.basis.shape[-1])
        return jnp.matmul(rows, coefficients, precision="highest").reshape(-1, 3)

    def match(
        self,
        displacement: Float[Array, "nodes 3"],
        points: Float[Array, "q 3"],
        normals: Float[Array, "q 3"],
    ) -> Match:
        """Closest points on the deformed surface, as a function of the displacement alone.

        The grid knows only the mean, so each query is first carried back through the deformation.
        """
        displacement, points = jax.lax.stop_gradient((displacement, points))
        moves = sum(displacement[self.triangles[:, k]] for k in range(3)) / 3
        on_mean = jax.lax.fori_loop(
            0, _PULLBACKS, lambda _, x: points - moves[self.grid(x)], points
        )
        corners = (self.vertices + displacement)[self.triangles].reshape(-1, 9)
        seeds = self.grid.either_side(on_mean, normals)
        return walk(corners, self.neighbours, seeds, points, _STEPS)


def coarse_model(model: LowRankGP, nodes: int) -> CoarseModel:
    """The model on about `nodes` vertices, or on its own if it has fewer."""
    mean = model.reference.with_vertices(model.mean)
    coarse = simplify(mean, 2 * nodes)
    found = locate(mean, coarse.vertices)
    basis = np.einsum(
        "qk,qkdr->qdr", np.float32(found.weights), model.basis[mean.triangles[found.triangle]]
    )
    centre = mean.centre()
    centred = coarse.with_vertices(coarse.vertices - centre)
    normals = mean.area_vectors()[found.triangle]
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    fields = (
        centre,
        found.points - centre,
        centred.vertices,
        normals,
        coarse.vertex_weights(),
        basis,
        coarse.triangles,
        neighbours(coarse.triangles),
    )
    return CoarseModel(*on_device(fields), grid=seed_grid(sample_surface(centred, 2**14), 2**16))
