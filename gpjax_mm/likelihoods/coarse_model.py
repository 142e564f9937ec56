"""A shape model on a coarse mesh, so that a fit costs the same for any reference."""

import abc
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device, padded
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.repair import repaired
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.seed_grid import Search, SeedGrid, seed_grid
from gpjax_mm.geometry.simplify import simplify
from gpjax_mm.geometry.topology import neighbours
from gpjax_mm.geometry.walk import Match, rows_of, walk
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.precision import full_precision, matmul
from gpjax_mm.rotations import rotate

_PULLBACKS, _STEPS = 4, 4
_SAMPLES_PER_NODE, _CELLS_PER_NODE = 16, 64


class AbstractNodeModel(eqx.Module):
    """Nodes that move with a model, in coordinates relative to `centre`."""

    centre: eqx.AbstractVar[Float[Array, "3"]]
    points: eqx.AbstractVar[Float[Array, "nodes 3"]]
    vertices: eqx.AbstractVar[Float[Array, "nodes 3"]]
    normals: eqx.AbstractVar[Float[Array, "nodes 3"]]
    weights: eqx.AbstractVar[Float[Array, " nodes"]]
    basis: eqx.AbstractVar[Float[Array, "nodes 3 rank"]]
    triangles: eqx.AbstractVar[Int[Array, "triangles 3"]]
    area: eqx.AbstractVar[Float[Array, ""]]

    def displacement(self, coefficients: Float[Array, " rank"]) -> Float[Array, "nodes 3"]:
        rows = self.basis.reshape(-1, self.basis.shape[-1])
        return matmul(rows, coefficients).reshape(-1, 3)

    @abc.abstractmethod
    def match(
        self, displacement: Float[Array, "nodes 3"], points: Float[Array, "q 3"], search: Search
    ) -> Match:
        """Closest points on the deformed surface, as a function of the displacement alone."""

    def facets(self, match: Match) -> Float[Array, "q 3"]:
        """The mean's normals at the matches."""
        return rows_of(self.normals, match.triangle)

    def is_on_rim(self, match: Match) -> Bool[Array, " q"]:
        """Whether each closest point lies on an open edge, or at a vertex of one."""
        return jnp.zeros(len(match.distance), bool)


class CoarseModel(AbstractNodeModel):
    """Nodes joined by triangles.

    `points` lie on the model's surface. `vertices` lie just off it, where their flat triangles
    follow the curved surface best; both take the same displacement. Spare rows have no weight, and
    let different references share compiled programs. `factors`, if any, multiply to the basis.
    """

    centre: Float[Array, "3"]
    points: Float[Array, "nodes 3"]
    vertices: Float[Array, "nodes 3"]
    normals: Float[Array, "nodes 3"]
    weights: Float[Array, " nodes"]
    basis: Float[Array, "nodes 3 rank"]
    triangles: Int[Array, "triangles 3"]
    corners: Float[Array, "triangles 3 3"]
    neighbours: Int[Array, "triangles 3"]
    grid: SeedGrid
    area: Float[Array, ""]
    factors: tuple[Float[Array, "nodes functions"], Float[Array, "functions 3 rank"]] | None

    def displacement(self, coefficients: Float[Array, " rank"]) -> Float[Array, "nodes 3"]:
        if self.factors is None:
            return super().displacement(coefficients)
        functions, mixing = self.factors
        # XLA's matrix-vector products are thrice as quick as its narrow matrix products.
        with jax.default_matmul_precision(full_precision()):
            mixed = mixing.reshape(-1, len(coefficients)) @ coefficients
            return jnp.stack([functions @ axis for axis in mixed.reshape(-1, 3).T], axis=1)

    def match(
        self,
        displacement: Float[Array, "nodes 3"],
        points: Float[Array, "q 3"],
        search: Search,
    ) -> Match:
        """The grid knows only the mean, so queries are first carried back to it."""
        displacement, points = jax.lax.stop_gradient((displacement, points))
        moves = rows_of(displacement, self.triangles)
        corners = (self.corners + moves).reshape(-1, 9)
        moves = (moves[:, 0] + moves[:, 1] + moves[:, 2]) / 3

        def pull_back(_: int, on_mean: Array) -> Array:
            return points - rows_of(moves, self.grid(on_mean))

        if search.anchors is None:
            on_mean = jax.lax.fori_loop(0, _PULLBACKS, pull_back, points)
        else:
            on_mean = points - rows_of(moves, search.anchors)
        seeds = self.grid.seeds(on_mean, search)
        return walk(corners, self.neighbours, seeds, points, _STEPS, search.facing)

    def facets(self, match: Match) -> Float[Array, "q 3"]:
        return unit_normals(rows_of(self.corners, match.triangle))

    def is_on_rim(self, match: Match) -> Bool[Array, " q"]:
        is_open = self.neighbours == jnp.arange(len(self.neighbours))[:, None]
        ends = jnp.roll(is_open, 1, axis=1) | jnp.roll(is_open, 2, axis=1)
        rim = jnp.zeros(len(self.points), bool).at[self.triangles].max(ends)
        at_rim = rows_of(rim, rows_of(self.triangles, match.triangle))
        return jnp.all(at_rim | (match.weights < 1e-4), axis=1) & (match.weights.min(axis=1) < 1e-4)

    def relative_to(self, point: Float[Array, "3"], basis: Float[Array, "3 rank"]) -> "CoarseModel":
        """The same shapes, seen from a point that moves with the modes."""
        origin = self.grid.origin - rotate(self.grid.to_cells, point)
        moved = {name: getattr(self, name) - point for name in ("points", "vertices", "corners")}
        grid, factors = replace(self.grid, origin=origin), self.factors
        if factors is not None:
            factors = factors[0], factors[1].at[0].add(-basis)
        return replace(self, **moved, basis=self.basis - basis, grid=grid, factors=factors)

    def mesh(self) -> Mesh:
        return Mesh(self.vertices, self.triangles)


def unit_normals(corners: Float[Array, "m 3 3"]) -> Float[Array, "m 3"]:
    a, b, c = corners.transpose(1, 0, 2)
    crosses = jnp.cross(b - a, c - a)
    return crosses / (jnp.linalg.norm(crosses, axis=1, keepdims=True) + 1e-30)


def coarse_model(model: LowRankGP, nodes: int = 1024) -> CoarseModel:
    """The model on about `nodes` vertices, or on its own if it has fewer."""
    if not (model.is_shape and model.reference.area_vectors().any()):
        raise InputError("the model is not the shape of a surface with triangles")
    mean = model.mesh()
    centre = mean.centre()
    mean = repaired(mean.with_vertices(mean.vertices - centre))
    coarse = simplify(mean, 2 * nodes - 8)
    if len(coarse.vertices) > nodes:  # A boundary has more vertices for each triangle.
        coarse = simplify(mean, max(nodes // 2, 2 * nodes - 8 - 4 * (len(coarse.vertices) - nodes)))
    capacity = 2 ** int(np.ceil(np.log2(max(len(coarse.vertices), len(coarse.triangles) / 2))))
    found = locate(mean, coarse.vertices)
    corner_basis = model.basis[mean.triangles[found.triangle]]
    normals = mean.area_vectors()[found.triangle]
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    by_node = {
        "points": found.points,
        "vertices": coarse.vertices,
        "normals": normals,
        "weights": coarse.vertex_weights(),
        "basis": np.einsum("qk,qkdr->qdr", found.weights, corner_basis),
    }
    by_triangle = {
        "triangles": coarse.triangles,
        "corners": coarse.vertices[coarse.triangles],
        "neighbours": neighbours(coarse.triangles),
    }
    fields = {"centre": centre, "area": mean.vertex_areas().sum()}
    fields |= {name: padded(rows, capacity) for name, rows in by_node.items()}
    fields |= {name: padded(rows, 2 * capacity) for name, rows in by_triangle.items()}
    grid = seed_grid(sample_surface(coarse, _SAMPLES_PER_NODE * nodes), _CELLS_PER_NODE * nodes)
    return CoarseModel(**on_device(fields | {"factors": _factors(fields["basis"])}), grid=grid)


def _factors(basis: Float[np.ndarray, "nodes 3 rank"]) -> tuple[np.ndarray, np.ndarray] | None:
    """A few functions on the nodes, the first constant, and how each mode mixes them.

    The modes of a scalar kernel use the same functions along every axis. A gradient's time goes to
    reading the basis, and these are a third of its size. Their number follows from the rank alone,
    so that models share compiled programs.
    """
    nodes, _, rank = basis.shape
    rows, count = basis.reshape(nodes, -1), rank // 2 + 10
    if count >= min(rank, nodes):
        return None
    centred = rows - rows.mean(axis=0)
    sketch = centred @ np.random.default_rng(0).standard_normal((3 * rank, count - 1))
    span = np.linalg.qr(sketch).Q
    mixing = span.T @ centred
    if np.abs(span @ mixing - centred).max() > 1e-5 * np.abs(centred).max():
        return None
    mixing = np.vstack([rows.mean(axis=0), mixing]).reshape(count, 3, rank)
    return np.column_stack([np.ones(nodes), span]), mixing
