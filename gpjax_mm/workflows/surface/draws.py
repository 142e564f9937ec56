"""Draws from the posterior of a solved surface fit."""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np
from scipy.special import softmax

from gpjax_mm.errors import InputError
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.workflows.chains import laplace_draws, run_chains
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.surface.fit import WARMUP, approximate
from gpjax_mm.workflows.surface.measurement import Carried
from gpjax_mm.workflows.surface.mode import anchored
from gpjax_mm.workflows.surface.pivot import pivoted
from gpjax_mm.workflows.surface.solver import Solution, Solver
from gpjax_mm.workflows.surface.template import Template
from gpjax_mm.workflows.surface.uncertainty import Component, covariance_root

# Draws for each chain at which convergence is checked by default.
_LENGTHS = (200, 250, 300, 400, 500, 700, 1000)


def draw(
    solver: Solver,
    solution: Solution,
    samples: int | None,
    seed: int,
    progress: Callable[[float], None],
    *,
    extend: bool,
) -> tuple[Draws, list[Component]]:
    """More draws cannot mend a doubtful fit, which is not to `extend`.

    No chain crosses between the places of an ambiguous piece, so that gets a mixture of their
    Laplace approximations.
    """
    template = solver.template
    if samples == 0 or len(solution.modes) > 1:
        return _mixture(template, solution, seed)
    best, mode = solution.mode, compiled(anchored)(template, solution.data, solution.mode)
    solution, pivot = dataclasses.replace(solution, mode=mode), None
    if solution.is_partial:
        found = compiled(pivoted)(template, solution.data, solution.landmarks, mode)
        template, landmarks, mode, pivot = found
        solution = dataclasses.replace(solution, mode=mode, landmarks=landmarks)

    def unpivoted(blocks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if pivot is None:
            return blocks
        at = Carried(*jax.device_get(pivot)).placed(blocks, float(mode.handedness))[..., 0, :]
        return blocks | {
            "translation": (2 * blocks["translation"] - at).astype(blocks["shape"].dtype)
        }

    posterior, (approximation, metric) = solution.posterior(template), _laplace(template, solution)
    draws = run_chains(
        ICP(posterior, metric),
        approximation,
        warmup=WARMUP,
        lengths=_LENGTHS[: None if extend else 1],
        samples=samples,
        seed=seed,
        progress=progress,
        shown=lambda blocks: solver.shown(unpivoted(blocks)),
    )
    draws = dataclasses.replace(draws, blocks=unpivoted(draws.blocks))
    return draws, [Component(best, 1.0, covariance_root(draws))]


def _laplace(template: Template, solution: Solution) -> tuple[Laplace, Laplace]:
    approximation, metric = compiled(approximate)(solution.posterior(template), solution.mode)
    if not np.isfinite(approximation.root).all():
        raise InputError("no fit was found: the mesh is nothing like the model")
    return approximation, metric


def _mixture(template: Template, solution: Solution, seed: int) -> tuple[Draws, list[Component]]:
    places = [solution.at([each]) for each in solution.modes] or [solution]
    shares = softmax([float(each.evidence) for each in solution.modes] or [0.0])
    normals = [_laplace(template, place)[0] for place in places]
    blocks = [laplace_draws(normal, seed).blocks for normal in normals]
    count = blocks[0]["shape"].shape[1]
    chosen = np.searchsorted(np.cumsum(shares), (np.arange(count) + 0.5) / count)
    mixed = jax.tree.map(lambda *each: np.concatenate(each)[None, chosen, range(count)], *blocks)
    parts = zip(places, shares, normals, strict=True)
    return Draws("laplace", mixed), [Component(p.mode, s, np.asarray(n.root)) for p, s, n in parts]
