"""The two-way distance between a model's surface and a target's."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gpjax_mm.geometry.closest_point import Surface
from gpjax_mm.inference.noise import AbstractNoise
from gpjax_mm.inference.residuals import AbstractResidualTerm, Jacobian, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.coarse_model import CoarseModel
from gpjax_mm.likelihoods.pose import pose_of
from gpjax_mm.rotations import rotate, rotation_matrix


class _Pairs(NamedTuple):
    """Matched points, nodes first, each with the direction in which their distance grows."""

    on_model: Float[Array, "pairs 3"]
    on_target: Float[Array, "pairs 3"]
    direction: Float[Array, "pairs 3"]
    corner_nodes: Int[Array, "samples 3"]
    corner_weights: Float[Array, "samples 3"]


class SurfaceTerm(AbstractResidualTerm):
    """Distances from the model's nodes to the target, and from the target's samples to the model.

    Weighted by area, all of them together count as `observations` independent ones.
    """

    model: CoarseModel
    target: Surface
    noise: AbstractNoise
    observations: Float[ArrayLike, ""]
    samples: int = eqx.field(static=True)

    def _place(self, rotation: Array, translation: Array) -> tuple[Array, Array]:
        """From the model's centred frame to the target's."""
        return rotation_matrix(rotation), (self.model.centre - self.target.centre) + translation

    def _pairs(self, params: Params) -> _Pairs:
        model, stride = self.model, len(self.target.points) // self.samples
        samples, normals = self.target.points[::stride], self.target.normals[::stride]
        displacement = model.displacement(params["shape"])
        nodes = model.points + displacement
        # Holding the matches fixed leaves the gradient of a squared distance exact.
        matrix, shift = jax.lax.stop_gradient(self._place(*pose_of(params)))
        forth = self.target.match(rotate(matrix, nodes) + shift, rotate(matrix, model.normals))
        back = model.match(
            displacement, rotate(matrix.T, samples - shift), rotate(matrix.T, normals)
        )
        corner_nodes = model.triangles[back.triangle]
        corners = (model.vertices + displacement)[corner_nodes]
        feet = sum(back.weights[:, k, None] * corners[:, k] for k in range(3))
        return _Pairs(
            jnp.concatenate([nodes, feet]),
            jnp.concatenate([forth.point, samples]),
            jnp.concatenate([forth.direction, rotate(matrix, back.direction)]),
            corner_nodes,
            back.weights,
        )

    def _distances(self, pairs: _Pairs, rotation: Array, translation: Array) -> Array:
        matrix, shift = self._place(rotation, translation)
        gaps = pairs.direction * (rotate(matrix, pairs.on_model) + shift - pairs.on_target)
        return gaps[:, 0] + gaps[:, 1] + gaps[:, 2]

    def _residuals(self, pairs: _Pairs, params: Params) -> Residuals:
        count = len(pairs.corner_nodes)
        shares = jnp.concatenate([self.model.weights, jnp.full(count, 1 / count)]) / 2
        return Residuals(self._distances(pairs, *pose_of(params)), self.observations * shares)

    def residuals(self, params: Params) -> Residuals:
        return self._residuals(self._pairs(params), params)

    def linearise(self, params: Params) -> tuple[Residuals, Jacobian]:
        pairs, (rotation, translation) = self._pairs(params), pose_of(params)
        basis = self.model.basis
        direction = rotate(rotation_matrix(rotation).T, pairs.direction)
        forth, back = jnp.split(direction, [len(basis)])

        def along(direction: Array, rows: Array) -> Array:
            return sum(
                (direction[:, k, None] * rows[:, k] for k in (1, 2)), direction[:, :1] * rows[:, 0]
            )

        at_feet = sum(
            along(back * pairs.corner_weights[:, k, None], basis[pairs.corner_nodes[:, k]])
            for k in range(3)
        )
        jacobian = {
            "shape": jnp.concatenate([along(forth, basis), at_feet]),
            "rotation": jax.jacfwd(self._distances, argnums=1)(pairs, rotation, translation),
            "translation": pairs.direction,
        }
        return self._residuals(pairs, params), jacobian
