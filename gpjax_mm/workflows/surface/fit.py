"""A whole surface fit as pure functions: pose search, MAP, Laplace approximation and chains."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray, Scalar

from gpjax_mm.geometry.closest_point import Surface, as_surface
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.inference.laplace import Laplace, smoothed_laplace
from gpjax_mm.inference.metropolis import mh_run
from gpjax_mm.inference.proposals.icp import ICP, icp_metric
from gpjax_mm.inference.terms import Params, Posterior
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.chains import chain_layout, start_chain
from gpjax_mm.workflows.surface.align import search_pose
from gpjax_mm.workflows.surface.mode import Mode, Stage, anchored, climb, start_at
from gpjax_mm.workflows.surface.template import Template, as_template, centred

WARMUP = 50
# Sides or poses that a symmetry makes equal differ by less log density than this.
SYMMETRY_MARGIN = 30.0
# The last two are for a model whose own error must be estimated.
_STAGES = (Stage(0.5, 0.5, 1.0), *[Stage(0.95, 1.0, 0.0)] * 3)


def find_mode(
    template: Template, target: Surface, landmarks: LandmarkTerm | None, mirror: ArrayLike
) -> Mode:
    """Search the pose, then climb to the MAP while the noise follows the remaining distance.

    The mirror image is always tried, so that a bone of the other side can be named as such.
    """
    sides = jnp.array([1.0, -1.0])
    placements = jax.lax.map(lambda side: search_pose(template, target, landmarks, side), sides)
    gain = placements.log_density[1] - placements.log_density[0]
    mirrored = jnp.logical_and(mirror, gain > SYMMETRY_MARGIN)
    start, side = jax.tree.map(lambda pair: pair[mirrored.astype(int)], (placements, sides))
    mode = start_at(start.params, template.size, side)
    mode = mode._replace(mirror_gain=gain, pose_lead=start.lead)

    def step(index: Array, mode: Mode) -> Mode:
        return climb(template, target, landmarks, mode, Stage(*jnp.array(_STAGES)[index]))

    return jax.lax.fori_loop(0, jnp.where(template.is_error.any(), len(_STAGES), 2), step, mode)


def approximate(posterior: Posterior, mode: Mode) -> tuple[Laplace, Laplace]:
    """The normal approximation to the posterior, and the ICP proposal's metric."""
    approximation = smoothed_laplace(posterior, Laplace(mode.params, mode.precision))
    return approximation, icp_metric(approximation)


class Fit(NamedTuple):
    """`params` is the MAP, and `covariance` its Laplace covariance over the sorted blocks."""

    params: Params
    covariance: Float[Array, "size size"]
    noise: Scalar
    mirrored: Bool[Array, ""]
    draws: dict[str, Float[Array, "chain draw _"]]
    log_density: Float[Array, "chain draw"]
    acceptance: Scalar


def fit(
    model: LowRankGP | Template,
    target: Mesh | Surface,
    key: PRNGKeyArray,
    landmarks: LandmarkTerm | None = None,
    *,
    mirror: bool = False,
    samples: int = 1000,
) -> Fit:
    """A whole fit that can be jitted and vmapped, given `prepare_model` and `stack`.

    It checks nothing: `fit_surface` adds units, convergence and a verdict.
    """
    return _fit(as_template(model), as_surface(target), key, landmarks, mirror, samples)


@functools.partial(jax.jit, static_argnames="samples")
def _fit(
    template: Template,
    target: Surface,
    key: PRNGKeyArray,
    landmarks: LandmarkTerm | None,
    mirror: ArrayLike,
    samples: int,
) -> Fit:
    target, landmarks, offset = centred(template, target, landmarks)
    mode = find_mode(template, target, landmarks, mirror)
    mode = anchored(template, target, mode) if samples else mode
    posterior = mode.posterior(template, target, landmarks)
    chains, length = chain_layout(samples)
    approximation, metric = approximate(posterior, mode)
    proposal = ICP(posterior, metric)

    def run_chain(key: PRNGKeyArray) -> tuple[Params, Array, Scalar]:
        if not samples:
            draws = jax.tree.map(lambda block: block[None][:0], mode.params)
            return draws, jnp.zeros(0), jnp.full((), jnp.nan)
        state = start_chain(proposal, approximation, key, WARMUP)
        state, draws, densities = mh_run(posterior, proposal, state, WARMUP + length)
        draws, densities = jax.tree.map(lambda values: values[WARMUP:], (draws, densities))
        return draws, densities, state.accepted.sum() / length

    draws, densities, acceptance = jax.vmap(run_chain)(jr.split(key, chains))
    params, draws = (p | {"translation": p["translation"] + offset} for p in (mode.params, draws))
    covariance = approximation.covariance
    return Fit(
        params, covariance, mode.noise, mode.handedness < 0, draws, densities, acceptance.mean()
    )
