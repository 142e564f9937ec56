"""The automatic pose search: many starts with a few modes, then the best with more."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from gpjax_mm.geometry.closest_point import Surface, as_surface
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.precision import full_precision
from gpjax_mm.rotations import rotation_matrix, rotation_vector
from gpjax_mm.workflows.surface.template import Level, Template, as_template, centred

_SPREAD_ROTATIONS, _SPREAD_STARTS = 256, 8
_SAME_POSE = 0.5  # Radians.
# Noise as a share of the root of the area, about what each level can reach.
_SEARCH_NOISE, _REFINE_NOISE = 0.02, 0.006
_SEARCH_WEIGHTS = (0.1, 0.3, 1.0, 1.0, 1.0, 1.0)
_REFINE_WEIGHTS = (0.2, 0.5, 1.0, 1.0, 1.0)
_AXIS_FLIPS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


class Placement(NamedTuple):
    """`lead` is the log density's over the best pose that is turned another way."""

    params: Params
    log_density: Scalar
    lead: Scalar


def _spread_rotations(count: int) -> Float[np.ndarray, "count 3"]:
    """Rotation vectors that cover all rotations evenly: a super-Fibonacci spiral (Alexa 2022)."""
    index = np.arange(count) + 0.5
    inner, outer = np.sqrt(index / count), np.sqrt(1 - index / count)
    alpha, beta = 2 * np.pi * index / np.sqrt(2), 2 * np.pi * index / 1.533751168755204
    axis = np.stack([inner * np.sin(alpha), inner * np.cos(alpha), outer * np.sin(beta)], axis=1)
    sine = np.linalg.norm(axis, axis=1, keepdims=True)
    return 2 * np.arctan2(sine, outer[:, None] * np.cos(beta)[:, None]) * axis / sine


def _best_and_rival(candidates: Params, scores: Float[Array, " n"]) -> tuple[Params, Array]:
    """The best, and the best that is turned another way, whose score is -inf if there is none."""
    scores = jnp.where(jnp.isnan(scores), -jnp.inf, scores)
    best, matrices = scores.argmax(), jax.vmap(rotation_matrix)(candidates["rotation"])
    is_other = jnp.sum(matrices * matrices[best], axis=(1, 2)) < 1 + 2 * np.cos(_SAME_POSE)
    others = jnp.where(is_other, scores, -jnp.inf)
    rows = jnp.stack([best, others.argmax()])
    return jax.tree.map(lambda b: b[rows], candidates), jnp.stack([scores[best], others.max()])


def _with_rank(params: Params, rank: int) -> Params:
    shape = params["shape"]
    return params | {"shape": jnp.pad(shape, ((0, 0), (0, rank - shape.shape[1])))}


def search_pose(
    template: Template, target: Surface, landmarks: LandmarkTerm | None, handedness: Scalar
) -> Placement:
    """The best placement of the model, or of its mirror image, over all rotations."""
    size = template.size

    def improve(level: Level, noise: float, weights: tuple, starts: Params) -> tuple[Params, Array]:
        posterior = level.impartial(level.surface(target, noise * size, handedness), landmarks)
        climb = jax.vmap(lambda start: gauss_newton(posterior, start, jnp.array(weights)))
        ends, expansions = climb(_with_rank(starts, len(level.modes)))
        return ends, expansions.value

    # Starts are turns between the two principal frames, so the result follows the target's pose.
    model_axes = (
        template.axes * jnp.array([handedness, 1, 1])[:, None] * jnp.array([1, 1, handedness])
    )
    turns = jnp.concatenate(
        [
            _AXIS_FLIPS[:, None] * np.eye(3),
            jax.vmap(rotation_matrix)(_spread_rotations(_SPREAD_ROTATIONS)),
        ]
    )
    matrices = jnp.einsum(
        "ij,njk,lk->nil", target.axes, turns, model_axes, precision=full_precision()
    )
    radius = jnp.sqrt(jnp.mean(jnp.sum(target.points**2, axis=1)))
    common = {
        "shape": (radius / template.radius - 1) * template.growth,
        "translation": target.centre,
    }

    def starts_at(rotations: Float[Array, "n 3"]) -> Params:
        return jax.vmap(lambda rotation: common | {"rotation": rotation})(rotations)

    flips, spread = jnp.split(jax.vmap(rotation_vector)(matrices), [len(_AXIS_FLIPS)])
    glance = template.glance.surface(target, _SEARCH_NOISE * size, handedness)
    rough = template.glance.posterior(glance, landmarks).where(lambda term: not term.is_prior)
    scores = jax.vmap(lambda rotation: rough(common | {"rotation": rotation}))(spread)
    promising = spread[jax.lax.top_k(scores, _SPREAD_STARTS)[1]]

    starts = starts_at(jnp.concatenate([flips, promising]))
    starts, _ = _best_and_rival(*improve(template.search, _SEARCH_NOISE, _SEARCH_WEIGHTS, starts))
    ends, scores = _best_and_rival(
        *improve(template.refine, _REFINE_NOISE, _REFINE_WEIGHTS, starts)
    )
    shape = jnp.zeros(len(template.full.modes)).at[template.refine.modes].set(ends["shape"][0])
    rotation = rotation_vector(rotation_matrix(ends["rotation"][0]))
    params = {"rotation": rotation, "shape": shape, "translation": ends["translation"][0]}
    return Placement(params, scores[0], scores[0] - scores[1])


def align(
    model: LowRankGP | Template,
    target: Mesh | Surface,
    *,
    landmarks: LandmarkTerm | None = None,
    mirrored: bool = False,
) -> Params:
    """A start for `maximize`: the pose and the largest modes, found with no clicks."""
    return _align(as_template(model), as_surface(target), landmarks, 1.0 - 2.0 * mirrored)


@jax.jit
def _align(
    template: Template, target: Surface, landmarks: LandmarkTerm | None, handedness: Scalar
) -> Params:
    target, landmarks, offset = centred(template, target, landmarks)
    params = search_pose(template, target, landmarks, handedness).params
    return params | {"translation": params["translation"] + offset}
