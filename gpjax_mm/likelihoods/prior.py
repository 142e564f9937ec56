"""The prior of a shape model's parameters."""

from gpjax_mm.inference.residuals import StandardNormal
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.likelihoods.pose import UniformRotation


def prior(model: object = None) -> Posterior:
    """Standard normal `shape` coefficients, and every pose equally likely.

    A model's basis carries its covariance, so this is the same for every model.
    """
    return Posterior((StandardNormal("shape"), UniformRotation()))
