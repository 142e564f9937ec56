"""Draws from the posterior of a photograph, with the image terms anchored at its mode."""

from collections.abc import Callable

from jaxtyping import Array, Float

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.terms import Params
from gpjax_mm.workflows.chains import laplace_draws, run_chains
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.climb import Estimate
from gpjax_mm.workflows.results import Draws

# Draws for each chain at which convergence is checked.
_LENGTHS = (100, 120, 150, 200, 300, 400, 600, 1000)
# The posterior is nearly normal, so chains start in it, and a quarter turn gives a fresh draw.
_WARMUP, _STEP, _TURN, _ACCEPTANCE = 20, 0.5, 1.6, 0.75


def draw(
    estimate: Estimate,
    samples: int | None,
    seed: int,
    progress: Callable[[float], None],
    *,
    extend: bool,
) -> Draws:
    """By default the chains run until they converge; without `extend`, for the shortest length."""
    approximation = compiled(_approximation)(estimate.params, estimate.precision)
    if samples == 0 or estimate.posterior is None:
        return laplace_draws(approximation, seed)
    return run_chains(
        ICP(estimate.posterior, approximation, _STEP, _TURN, acceptance=_ACCEPTANCE),
        approximation,
        warmup=_WARMUP,
        lengths=_LENGTHS[: None if extend else 1],
        samples=samples,
        seed=seed,
        progress=progress,
    )


def _approximation(mode: Params, precision: Float[Array, "size size"]) -> Laplace:
    return Laplace(mode, precision)
