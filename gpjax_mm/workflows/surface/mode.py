"""The climb from a rough placement to the MAP, with the noise and the model's error estimated."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.geometry.closest_point import Surface
from gpjax_mm.geometry.patch import Patch
from gpjax_mm.inference.gauss_newton import gauss_newton, regularised_cholesky
from gpjax_mm.inference.terms import Params, Posterior, as_params, entries_of
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.matched_surface import AbstractSurfaceTerm, Anchors
from gpjax_mm.precision import full_precision
from gpjax_mm.workflows.surface.template import Template

# Shares of the root of the area.
NOISE_FLOOR = 0.0015  # What the coarse mesh and the basis resolve.
_DETOUR = 0.02
# Real errors have more in long waves than the generic prior. This gain makes 90% regions right in
# linearised leave-one-out trials on femurs, hip bones and faces, with 6 to 60 examples.
_ERROR_GAIN = 1.5
_RIDGE, _UNSEEN_MISFIT, _LARGEST_ERROR, _FEW_MODES = 0.1, 0.2, 2.5, 7


class Mode(NamedTuple):
    """The MAP. `mirror_gain` is what the mirrored fit gains in log density.

    `pose_lead` is a whole fit's lead over the next best pose. `error_scale` is the prior sd of the
    modes that stand for the model's own error.
    """

    params: Params
    noise: Scalar
    handedness: Scalar
    mirror_gain: Scalar
    pose_lead: Scalar
    error_scale: Scalar
    precision: Float[Array, "size size"]
    anchors: Anchors = (None, None)

    def surface(self, template: Template, target: Surface | Patch) -> AbstractSurfaceTerm:
        return template.full.surface(target, self.noise, self.handedness, anchors=self.anchors)

    def prior_sds(self, template: Template) -> Float[Array, " rank"]:
        return jnp.where(template.is_error, self.error_scale, 1)

    def posterior(
        self,
        template: Template,
        target: Surface | Patch,
        landmarks: LandmarkTerm | None,
        detour: ArrayLike = 0.0,
    ) -> Posterior:
        options = {"anchors": self.anchors, "detour": detour}
        surface = template.full.surface(target, self.noise, self.handedness, **options)
        return template.full.posterior(surface, landmarks, self.prior_sds(template))


class Stage(NamedTuple):
    """The noise as a share of the remaining distance, and the data's weight in the first step."""

    shrink: ArrayLike
    first_weight: ArrayLike
    follows_normals: ArrayLike


def start_at(params: Params, noise: ArrayLike, handedness: ArrayLike) -> Mode:
    size = sum(block.size for block in params.values())
    sd, side, gain, lead, scale = jnp.array([noise, handedness, 0, jnp.inf, 1], float)
    return Mode(as_params(params), sd, side, gain, lead, scale, jnp.zeros((size, size)))


def climb(
    template: Template,
    target: Surface | Patch,
    landmarks: LandmarkTerm | None,
    mode: Mode,
    stage: Stage,
) -> Mode:
    """Set the noise from the remaining distance, and take a few Gauss-Newton steps."""
    distance = mode.surface(template, target).rms_distance(mode.params)
    is_known = template.is_error.any() & mode.precision.any()
    mode = mode._replace(
        noise=jnp.maximum(stage.shrink * distance, NOISE_FLOOR * template.size),
        error_scale=jax.lax.cond(is_known, _error_scale, _same_scale, template, mode),
    )
    detour = stage.follows_normals * _DETOUR * template.size
    weights = jnp.ones(4).at[0].set(stage.first_weight)
    posterior = mode.posterior(template, target, landmarks, detour)
    params, expansion = gauss_newton(posterior, mode.params, weights)
    return mode._replace(params=params, precision=expansion.precision)


def _error_scale(template: Template, mode: Mode) -> Scalar:
    """The misfit of the model's own modes, over what the error modes would leave at unit scale.

    Maximum evidence would heed the shortest waves, and it is the longest that reach a missing part.
    """
    shape, shift = (entries_of(mode.params, [name]) for name in ("shape", "translation"))
    data = mode.precision.at[shape, shape].add(-1 / mode.prior_sds(template) ** 2)
    is_error = jnp.zeros(len(data)).at[shape].set(template.is_error)
    errors, is_own = is_error * ravel_pytree(mode.params)[0], 1 - is_error
    own = data * jnp.outer(is_own, is_own) + jnp.diag(is_error + _RIDGE)
    explained = solve_triangular(regularised_cholesky(own), is_own[:, None] * data, lower=True)
    with jax.default_matmul_precision(full_precision()):
        left = data - explained.T @ explained
        misfit, expected = jnp.maximum(
            jnp.array([errors @ left @ errors, is_error @ jnp.diag(left)]), 0
        )
    misfit += 2 * jnp.sum(errors**2) / mode.error_scale**2  # What their prior held back.
    # Far below the noise, a misfit says nothing against the first guess.
    doubt = jnp.sum(data[shift, shift]) * (_UNSEEN_MISFIT * mode.noise) ** 2 + 1e-12
    scale = jnp.sqrt((_ERROR_GAIN**2 * misfit + doubt) / (expected + doubt))
    # A handful of examples may fit a part by chance, and still know nothing of the rest.
    least = jnp.minimum((_FEW_MODES / jnp.sum(~template.is_error)) ** 2, 1)
    return jnp.clip(scale, least, _LARGEST_ERROR)


def _same_scale(template: Template, mode: Mode) -> Scalar:
    return mode.error_scale


def anchored(template: Template, target: Surface | Patch, mode: Mode) -> Mode:
    """The mode with its closest triangles, which make the posterior smoother for the chains."""
    return mode._replace(anchors=mode.surface(template, target).closest_triangles(mode.params))
