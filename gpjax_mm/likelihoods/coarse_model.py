"""A shape model on a coarse mesh, so that a fit costs the same for any reference."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.seed_grid import SeedGrid, seed_grid
from gpjax_mm.geometry.simplify import simplify
from gpjax_mm.geometry.topology import neighbours
from gpjax_mm.geometry.walk import Match, walk
from gpjax_mm.models.low_rank import LowRankGP

_PULLBACKS, _STEPS = 4, 4
_SAMPLES_PER_NODE, _CELLS_PER_NODE = 16, 64


class CoarseModel(eqx.Module):
    """Nodes that move with the model, in coordinates relative to `centre`.

    `points` lie on the model's surface. `vertices` lie just off it, where their flat triangles
    follow the curved surface best; both take the same displacement.
    """

    centre: Float[Array, "3"]
    area: Float[Array, ""]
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
        normals: Float[Array, "q 3"] | None,
    ) -> Match:
        """Closest points on the deformed surface, as a function of the displacement alone.

        The grid knows only the mean, so each query is first carried back through the deformation.
        Without normals the search is rough.
        """
        displacement, points = jax.lax.stop_gradient((displacement, points))
        moves = sum(displacement[self.triangles[:, k]] for k in range(3)) / 3
        on_mean = jax.lax.fori_loop(
            0, _PULLBACKS, lambda _, x: points - moves[self.grid(x)], points
        )
        corners = (self.vertices + displacement)[self.triangles].reshape(-1, 9)
        seeds, exact = self.grid.seeds(on_mean, normals), normals is not None
        steps = _STEPS if exact else _STEPS // 2
        return walk(corners, self.neighbours, seeds, points, steps, check_neighbours=exact)


def coarse_model(model: LowRankGP, nodes: int = 1000) -> CoarseModel:
    """The model on about `nodes` vertices, or on its own if it has fewer."""
    mean = Mesh(model.mean, model.reference.triangles)
    if not (model.is_shape and mean.area_vectors().any()):
        raise InputError("the model is not the shape of a surface with triangles")
    return _coarsened(mean, model.basis, mean.centre(), nodes)


def coarser_model(model: CoarseModel, nodes: int, modes: Int[np.ndarray, " kept"]) -> CoarseModel:
    """Some modes of a coarse model on yet fewer nodes, with the origin as its centre."""
    mesh, basis = Mesh(model.vertices, model.triangles), np.asarray(model.basis)[..., modes]
    return _coarsened(mesh, basis, np.zeros(3), nodes)


def _coarsened(
    mean: Mesh, basis: Float[np.ndarray, "n 3 rank"], centre: Float[np.ndarray, "3"], nodes: int
) -> CoarseModel:
    mean = mean.with_vertices(mean.vertices - centre)
    coarse = simplify(mean, 2 * nodes)
    found = locate(mean, coarse.vertices)
    corner_basis = basis[mean.triangles[found.triangle]]
    normals = mean.area_vectors()[found.triangle]
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    fields = {
        "centre": centre,
        "area": mean.vertex_areas().sum(),
        "points": found.points,
        "vertices": coarse.vertices,
        "normals": normals,
        "weights": coarse.vertex_weights(),
        "basis": np.einsum("qk,qkdr->qdr", found.weights, corner_basis),
        "triangles": coarse.triangles,
        "neighbours": neighbours(coarse.triangles),
    }
    grid = seed_grid(sample_surface(coarse, _SAMPLES_PER_NODE * nodes), _CELLS_PER_NODE * nodes)
    return CoarseModel(**on_device(fields), grid=grid)
