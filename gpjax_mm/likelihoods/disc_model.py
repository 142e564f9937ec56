"""A shape model as a few small discs, for searches that try many poses."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.sampling import principal_axes, sample_surface, space_filling_order
from gpjax_mm.geometry.seed_grid import Search
from gpjax_mm.geometry.walk import Match, rows_of
from gpjax_mm.likelihoods.coarse_model import AbstractNodeModel, CoarseModel

_OVERSAMPLING = 32


class DiscModel(AbstractNodeModel):
    """Discs need no topology: a mesh this coarse could not keep a skull's holes and thin walls.

    Each disc is a "triangle" that names its node three times.
    """

    centre: Float[Array, "3"]
    points: Float[Array, "nodes 3"]
    vertices: Float[Array, "nodes 3"]
    normals: Float[Array, "nodes 3"]
    weights: Float[Array, " nodes"]
    basis: Float[Array, "nodes 3 rank"]
    triangles: Int[Array, "nodes 3"]
    radius: Float[Array, ""]
    area: Float[Array, ""]

    def match(
        self, displacement: Float[Array, "nodes 3"], points: Float[Array, "q 3"], search: Search
    ) -> Match:
        nodes, points = jax.lax.stop_gradient((self.points + displacement, points))
        if search.normals is None:
            nearest = _nearest(nodes, points)
        else:  # Opposite normals lie two apart.
            sites = jnp.concatenate([nodes, self.normals * (search.detour / 2)], axis=1)
            queries = jnp.concatenate([points, search.normals * (search.detour / 2)], axis=1)
            nearest = _nearest(sites, queries)
        gap, normal = points - rows_of(nodes, nearest), rows_of(self.normals, nearest)
        flat = gap - normal * jnp.sum(gap * normal, axis=1, keepdims=True)
        reach = jnp.linalg.norm(flat, axis=1, keepdims=True)
        gap -= flat * (self.radius / jnp.maximum(reach, self.radius))
        distance = jnp.linalg.norm(gap, axis=1, keepdims=True)
        direction = jnp.where(reach > self.radius, gap / distance, normal)
        return Match(nearest, jnp.full_like(gap, 1 / 3), points - gap, direction, distance[:, 0])


def _nearest(nodes: Float[Array, "nodes d"], points: Float[Array, "q d"]) -> Int[Array, " q"]:
    """XLA vectorises `min` and not `argmin`, so the index rides in the distance's lowest bits."""
    first, *others = ((nodes[:, k, None] - points[:, k]) ** 2 for k in range(nodes.shape[1]))
    bits = jax.lax.bitcast_convert_type(sum(others, first).astype(jnp.float32), jnp.int32)
    mask = 2 ** (len(nodes) - 1).bit_length() - 1
    return jnp.min(bits & ~mask | jnp.arange(len(nodes), dtype=jnp.int32)[:, None], axis=0) & mask


def disc_model(model: CoarseModel, nodes: int, modes: Int[np.ndarray, " kept"]) -> DiscModel:
    """Some modes of a coarse model on evenly spread nodes, with the origin as its centre."""
    mesh = model.mesh()
    samples = sample_surface(mesh, _OVERSAMPLING * nodes)
    kept = space_filling_order(samples.points @ principal_axes(samples.points))[::_OVERSAMPLING]
    corner_basis = np.asarray(model.basis)[..., modes][mesh.triangles[samples.triangle[kept]]]
    fields = {
        "centre": np.zeros(3),
        "points": samples.points[kept],
        "vertices": samples.points[kept],
        "normals": samples.normals[kept],
        "weights": np.full(nodes, 1 / nodes),
        "basis": np.einsum("qk,qkdr->qdr", samples.weights[kept], corner_basis),
        "triangles": np.arange(nodes).repeat(3).reshape(-1, 3),
        "radius": np.sqrt(samples.area / nodes),
        "area": model.area,
    }
    return DiscModel(**on_device(fields))
