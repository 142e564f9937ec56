"""What the surface terms share: distances between matched points, and their Jacobian."""

import abc
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gpjax_mm.geometry.seed_grid import Search
from gpjax_mm.geometry.walk import Match, rows_of
from gpjax_mm.inference.residuals import AbstractResidualTerm, Jacobian, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.coarse_model import AbstractNodeModel
from gpjax_mm.likelihoods.pose import orientation, pose_of
from gpjax_mm.rotations import rotate

# The triangles where walks also start: on the target for the nodes, on the model for the samples.
Anchors = tuple[Int[Array, " nodes"] | None, Int[Array, " samples"] | None]


class Pairs(NamedTuple):
    """Matched points, each with the direction in which their distance grows.

    The nodes' pairs come first, if there are any, and then those of the target's samples.
    """

    on_model: Float[Array, "pairs 3"]
    on_target: Float[Array, "pairs 3"]
    direction: Float[Array, "pairs 3"]
    back: Match
    triangles: Anchors


class AbstractSurfaceTerm(AbstractResidualTerm):
    """On an intricate surface the grid may miss the closest triangle, and each miss is a step in
    the density that a sampler trips on. `anchors`, fixed before sampling, are further starts that
    are right near the mode. A `detour` prefers triangles that face the same way. It makes steps
    too, so it is for optimisers alone.
    """

    model: eqx.AbstractVar[AbstractNodeModel]
    target: eqx.AbstractVar[Any]  # A Surface or a Patch.
    handedness: eqx.AbstractVar[Float[ArrayLike, ""]]

    @abc.abstractmethod
    def pairs(self, params: Params, *, thorough: bool = False) -> Pairs: ...

    @abc.abstractmethod
    def weights(self) -> Float[Array, " pairs"]: ...

    def place(self, rotation: Array, translation: Array) -> tuple[Array, Array]:
        """From the model's centred frame to the target's."""
        shift = (self.model.centre - self.target.centre) + translation
        return orientation(rotation, self.handedness), shift

    def _pairs_of_samples(
        self, params: Params, displacement: Array, samples: Array, normals: Array, search: Search
    ) -> Pairs:
        # Holding the matches fixed leaves the gradient of a squared distance exact.
        matrix, shift = jax.lax.stop_gradient(self.place(*pose_of(params)))
        if search.normals is not None:
            search = search._replace(normals=rotate(matrix.T, search.normals))
        back = self.model.match(displacement, rotate(matrix.T, samples - shift), search)
        corners = rows_of(self.model.vertices + displacement, self._corner_nodes(back))
        direction = along(rotate(matrix, back.direction), normals)
        return Pairs(
            combine(back.weights, corners), samples, direction, back, (None, back.triangle)
        )

    def _corner_nodes(self, back: Match) -> Int[Array, "samples 3"]:
        return rows_of(self.model.triangles, back.triangle)

    def closest_triangles(self, params: Params) -> Anchors:
        """The result of a thorough search at `params`, to keep as `anchors`."""
        return self.pairs(params, thorough=True).triangles

    def distances(self, pairs: Pairs, rotation: Array, translation: Array) -> Array:
        """Positive where the model lies outside the target."""
        matrix, shift = self.place(rotation, translation)
        gaps = rotate(matrix, pairs.on_model) + shift - pairs.on_target
        return combine(pairs.direction, gaps[..., None])[:, 0]

    def residuals(self, params: Params) -> Residuals:
        return Residuals(self.distances(self.pairs(params), *pose_of(params)), self.weights())

    def linearise(self, params: Params) -> tuple[Residuals, Jacobian]:
        pairs = self.pairs(params)
        values = self.distances(pairs, *pose_of(params))
        return Residuals(values, self.weights()), self._jacobian(pairs, params)

    def _jacobian(self, pairs: Pairs, params: Params) -> Jacobian:
        (rotation, translation), basis = pose_of(params), self.model.basis
        direction = rotate(orientation(rotation, self.handedness).T, pairs.direction)
        nodes = self._corner_nodes(pairs.back)
        forth, back = jnp.split(direction, [len(direction) - len(nodes)])
        at_feet = sum(
            combine(back * pairs.back.weights[:, k, None], rows_of(basis, nodes[:, k]))
            for k in range(3)
        )
        return {
            "shape": jnp.concatenate([combine(forth, basis[: len(forth)]), at_feet]),
            "rotation": jax.jacfwd(self.distances, argnums=1)(pairs, rotation, translation),
            "translation": pairs.direction,
        }

    def rms_distance(self, params: Params) -> Float[Array, ""]:
        """Of the pairs that the noise model does not take for outliers."""
        values, weights = self.residuals(params)
        weights = weights * self.noise.precision(values)
        return jnp.sqrt(jnp.sum(weights * values**2) / jnp.maximum(jnp.sum(weights), 1e-30))


def along(directions: Float[Array, "n 3"], normals: Float[Array, "n 3"]) -> Float[Array, "n 3"]:
    """Directions follow the queries' normals, so that a residual keeps its sign near zero."""
    return jnp.where(combine(directions, normals[..., None]) < 0, -directions, directions)


@jax.jit
def combine(weights: Float[Array, "n 3"], rows: Float[Array, "n 3 k"]) -> Float[Array, "n k"]:
    """Written out, because XLA fuses three products and not a batch of small matrix products."""
    first, second, third = (weights[:, k, None] * rows[:, k] for k in range(3))
    return first + second + third
