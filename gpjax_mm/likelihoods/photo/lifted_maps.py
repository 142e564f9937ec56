"""Detection maps that are lifted onto a scan, as a likelihood of its pose (thesis 4.1)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from gpjax_mm.inference.terms import AbstractTerm, Params
from gpjax_mm.likelihoods.photo.detection_maps import Rates
from gpjax_mm.rotations import rotate, rotation_matrix


class LiftedMaps(AbstractTerm):
    """In each view, the `places` on the scan where each landmark's map is highest.

    The model's `points` go to exp(scale) R point + translation.
    """

    points: Float[Array, "k 3"]
    places: Float[Array, "3 views k n"]
    log_responses: Float[Array, "views k n"]
    sd: Scalar
    rates: Rates

    def explanations(self, params: Params) -> Float[Array, "views k n"]:
        """The log of each place's response, times the noise's density at its distance."""
        turn = jnp.exp(params["scale"]) * rotation_matrix(params["rotation"])
        posed = jax.lax.optimization_barrier(rotate(turn, self.points) + params["translation"])
        squared = sum((self.places[axis] - posed[:, axis, None]) ** 2 for axis in range(3))
        return self.log_responses - 0.5 * squared / self.sd**2

    def __call__(self, params: Params) -> Scalar:
        best = self.explanations(params).max(axis=2)
        # Views of one face share their errors, so together they count once.
        return self.rates.log_likelihood(best).sum(axis=1).mean()
