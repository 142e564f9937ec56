"""The distance from a target that may lack parts of the model, and have others of its own."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Scalar
from scipy.special import expit

from gpjax_mm.geometry.patch import Patch
from gpjax_mm.geometry.seed_grid import Search
from gpjax_mm.inference.noise import AbstractNoise, OutlierMixture
from gpjax_mm.inference.residuals import Jacobian
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.coarse_model import AbstractNodeModel
from gpjax_mm.likelihoods.matched_surface import AbstractSurfaceTerm, Anchors, Pairs
from gpjax_mm.likelihoods.pose import pose_of
from gpjax_mm.rotations import rotate

_OUTLIER_SHARE = 0.1
_CONCENTRATION = 8.0  # Of matched normals, which then differ by about 25°.
_OUTLIER_SPAN = 0.3  # Of the root of the model's area.


def clutter_noise(scale: ArrayLike, area: ArrayLike) -> OutlierMixture:
    """Outliers have the same density whatever the `scale`, so that fits at any can be compared."""
    return OutlierMixture(scale, _OUTLIER_SHARE, _OUTLIER_SPAN * area**0.5 / scale)


def outlier_probability(
    gaps: Float[np.ndarray, " n"], scale: float, size: float
) -> Float[np.ndarray, " n"]:
    """That of `clutter_noise` in NumPy, which compiles nothing for each new count of vertices."""
    odds = (
        _OUTLIER_SHARE / (1 - _OUTLIER_SHARE) * np.sqrt(2 * np.pi) * scale / (_OUTLIER_SPAN * size)
    )
    return expit(np.log(odds) + (gaps / scale) ** 2 / 2)


class PartialSurfaceTerm(AbstractSurfaceTerm):
    """Distances from the target's samples to the model, and none the other way.

    So nothing is matched to the edge of a hole or a break. A target as large as the model counts
    as `observations` independent ones. A block `pieces` moves the target's pieces.
    """

    noise: AbstractNoise
    model: AbstractNodeModel
    target: Patch
    observations: Float[ArrayLike, ""]
    handedness: Float[ArrayLike, ""] = 1.0
    anchors: Anchors = (None, None)
    detour: Float[ArrayLike, ""] = 0.0

    def pairs(self, params: Params, *, thorough: bool = False) -> Pairs:
        target = self.target.moved(params.get("pieces"))
        search = Search(target.normals, self.anchors[1], thorough, self.detour)
        displacement = self.model.displacement(params["shape"])
        return self._pairs_of_samples(params, displacement, target.points, target.normals, search)

    def weights(self) -> Float[Array, " pairs"]:
        count = len(self.target.points)
        return jnp.full(count, self.observations * self.target.area / self.model.area / count)

    def _jacobian(self, pairs: Pairs, params: Params) -> Jacobian:
        def along_directions(motions: Array) -> Array:
            return -jnp.sum(pairs.direction * self.target.moved(motions).points, axis=1)

        jacobian = super()._jacobian(pairs, params)
        if "pieces" in params:
            jacobian["pieces"] = jax.jacfwd(along_directions)(params["pieces"])
        return jacobian

    def near(
        self, params: Params, reach: ArrayLike, count: int, among: ArrayLike = True
    ) -> "PartialSurfaceTerm":
        """The term on `count` samples within `reach` of the model and not beyond its own rim.

        Those beyond it would draw the rim outwards, and close a face's eyes.
        """
        back = self.pairs(params).back
        kept = (back.distance < reach) & ~self.model.is_on_rim(back) & among
        return dataclasses.replace(self, target=self.target.subset(kept, count))

    def gain(self, params: Params) -> Scalar:
        """The log likelihood over that of a target of outliers alone, which any sample may join.

        Normals count too, since among many thin walls every point lies near one. A model that
        swells over clutter gains no more than its own area can.
        """
        pairs, weights, pose = self.pairs(params), self.weights(), pose_of(params)
        background = self.noise.log_density(jnp.full(1, jnp.inf))
        odds = jnp.expm1(self.noise.log_density(self.distances(pairs, *pose)) - background)
        normals = rotate(self.place(*pose)[0], self.model.facets(pairs.back))
        cosines = jnp.sum(normals * self.target.moved(params.get("pieces")).normals, axis=1)
        gains = jnp.log1p(
            odds * (0.02 + 2 * _CONCENTRATION * jnp.exp(_CONCENTRATION * (cosines - 1)))
        )
        explained = jnp.sum(weights * -jnp.expm1(-gains))
        return jnp.sum(weights * gains) / jnp.maximum(explained / self.observations, 1)
