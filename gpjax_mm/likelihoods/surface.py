"""The two-way distance between a model's surface and a target's."""

import dataclasses
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gpjax_mm.geometry.closest_point import Surface, as_surface
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.seed_grid import Search
from gpjax_mm.geometry.walk import rows_of
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Jacobian, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.coarse_model import AbstractNodeModel, CoarseModel, coarse_model
from gpjax_mm.likelihoods.pose import orientation, pose_of
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.rotations import rotate

Anchors = tuple[Int[Array, " nodes"] | None, Int[Array, " samples"] | None]

OBSERVATIONS = 150.0
_NOISE_SHARE = 0.002  # Of the root of the model's area.


class _Pairs(NamedTuple):
    """Matched points, nodes first, each with the direction in which their distance grows."""

    on_model: Float[Array, "pairs 3"]
    on_target: Float[Array, "pairs 3"]
    direction: Float[Array, "pairs 3"]
    corner_nodes: Int[Array, "samples 3"]
    corner_weights: Float[Array, "samples 3"]
    triangles: Anchors


class SurfaceTerm(AbstractResidualTerm):
    """Distances from the model's nodes to the target, and from the target's samples to the model.

    Weighted by area, all of them together count as `observations` independent ones. On an
    intricate surface the grid may miss the closest triangle, and each miss is a step in the
    density that a sampler trips on. `anchors`, fixed before sampling, are further starts that
    are right near the mode.
    """

    noise: AbstractNoise
    model: AbstractNodeModel
    target: Surface
    observations: Float[ArrayLike, ""] = OBSERVATIONS
    handedness: Float[ArrayLike, ""] = 1.0
    anchors: Anchors = (None, None)
    samples: int = eqx.field(default=1024, static=True)
    rough: bool = eqx.field(default=False, static=True)

    def _place(self, rotation: Array, translation: Array) -> tuple[Array, Array]:
        """From the model's centred frame to the target's."""
        shift = (self.model.centre - self.target.centre) + translation
        return orientation(rotation, self.handedness), shift

    def _pairs(self, params: Params, *, thorough: bool = False) -> _Pairs:
        model, stride = self.model, len(self.target.points) // self.samples
        displacement = model.displacement(params["shape"])
        nodes, samples = model.points + displacement, self.target.points[::stride]
        # Holding the matches fixed leaves the gradient of a squared distance exact.
        matrix, shift = jax.lax.stop_gradient(self._place(*pose_of(params)))
        node_normals, sample_normals = rotate(matrix, model.normals), self.target.normals[::stride]

        def search(normals: Array, anchors: Array | None) -> Search:
            return Search(thorough=thorough) if thorough or self.rough else Search(normals, anchors)

        forth = self.target.match(
            rotate(matrix, nodes) + shift, search(node_normals, self.anchors[0])
        )
        back = model.match(
            displacement,
            rotate(matrix.T, samples - shift),
            search(rotate(matrix.T, sample_normals), self.anchors[1]),
        )
        corner_nodes = rows_of(model.triangles, back.triangle)
        feet = _combine(back.weights, rows_of(model.vertices + displacement, corner_nodes))
        # Directions follow the queries' normals, so that a residual keeps its sign near zero.
        direction = jnp.concatenate([forth.direction, rotate(matrix, back.direction)])
        outward = jnp.concatenate([node_normals, sample_normals])
        return _Pairs(
            jnp.concatenate([nodes, feet]),
            jnp.concatenate([forth.point, samples]),
            jnp.where(_combine(direction, outward[..., None]) < 0, -direction, direction),
            corner_nodes,
            back.weights,
            (forth.triangle, back.triangle),
        )

    def closest_triangles(self, params: Params) -> Anchors:
        """The result of a thorough search at `params`, to keep as `anchors`."""
        return self._pairs(params, thorough=True).triangles

    def _distances(self, pairs: _Pairs, rotation: Array, translation: Array) -> Array:
        matrix, shift = self._place(rotation, translation)
        gaps = rotate(matrix, pairs.on_model) + shift - pairs.on_target
        return _combine(pairs.direction, gaps[..., None])[:, 0]

    def _residuals(self, pairs: _Pairs, params: Params) -> Residuals:
        count = len(pairs.corner_nodes)
        shares = jnp.concatenate([self.model.weights, jnp.full(count, 1 / count)]) / 2
        return Residuals(self._distances(pairs, *pose_of(params)), self.observations * shares)

    def residuals(self, params: Params) -> Residuals:
        return self._residuals(self._pairs(params), params)

    def linearise(self, params: Params) -> tuple[Residuals, Jacobian]:
        pairs, (rotation, translation) = self._pairs(params), pose_of(params)
        basis = self.model.basis
        direction = rotate(orientation(rotation, self.handedness).T, pairs.direction)
        forth, back = jnp.split(direction, [len(basis)])
        at_feet = sum(
            _combine(
                back * pairs.corner_weights[:, k, None], rows_of(basis, pairs.corner_nodes[:, k])
            )
            for k in range(3)
        )
        jacobian = {
            "shape": jnp.concatenate([_combine(forth, basis), at_feet]),
            "rotation": jax.jacfwd(self._distances, argnums=1)(pairs, rotation, translation),
            "translation": pairs.direction,
        }
        return self._residuals(pairs, params), jacobian

    def rms_distance(self, params: Params) -> Float[Array, ""]:
        values, weights = self.residuals(params)
        return jnp.sqrt(jnp.sum(weights * values**2) / self.observations)


@jax.jit
def _combine(weights: Float[Array, "n 3"], rows: Float[Array, "n 3 k"]) -> Float[Array, "n k"]:
    """Written out, because XLA fuses three products and not a batch of small matrix products."""
    first, second, third = (weights[:, k, None] * rows[:, k] for k in range(3))
    return first + second + third


def surface(
    model: LowRankGP | CoarseModel,
    target: Mesh | Surface,
    *,
    noise: AbstractNoise | None = None,
    observations: float = OBSERVATIONS,
    mirrored: ArrayLike = False,
    near: Params | None = None,
) -> SurfaceTerm:
    """The two-way surface term. Inside `jit` or `vmap`, pass a prepared model and target.

    Neighbouring residuals are alike, so all of them count as `observations` independent ones,
    whatever the meshes' sizes. The default noise is 0.2% of the root of the model's area.
    Given the mode as `near`, closest points are more exact around it, which helps chains on
    intricate shapes such as skulls.
    """
    if isinstance(model, LowRankGP):
        model = coarse_model(model)
    noise = Normal(_NOISE_SHARE * model.area**0.5) if noise is None else noise
    term = SurfaceTerm(noise, model, as_surface(target), observations, 1.0 - 2.0 * mirrored)
    if near is None:
        return term
    return dataclasses.replace(term, anchors=jax.jit(SurfaceTerm.closest_triangles)(term, near))
