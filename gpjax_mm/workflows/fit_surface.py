"""Fitting one surface with the defaults: meshes in, a judged result in the target's frame out."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.random as jr
import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.closest_point import Surface, prepare_surface
from gpjax_mm.geometry.gaps import Gaps
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.specks import without_specks
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.landmarks import landmarks as landmark_term
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows import verdict
from gpjax_mm.workflows.chains import laplace_draws, run_chains
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.fit import (
    CHAINS,
    WARMUP,
    Mode,
    anchored,
    approximate,
    chain_layout,
    find_mode,
    start_chain,
)
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.results import Draws, SurfaceFit
from gpjax_mm.workflows.template import prepare_model
from gpjax_mm.workflows.uncertainty import PlacedPoints, covariance_root, place

# Draws for each chain at which convergence is checked by default.
_LENGTHS = (200, 250, 300, 400, 500, 700, 1000)
_UNIT_SCALES = np.array([*10.0 ** np.arange(-6, 7), 25.4, 1 / 25.4])


class _Frame(NamedTuple):
    """Fits run with the target at the origin and in the model's units, where float32 is enough."""

    origin: Float[np.ndarray, "3"]
    scale: float

    @staticmethod
    def of(target: Mesh, model_radius: float) -> "_Frame":
        mismatch = np.abs(np.log(max(target.radius(), 1e-300) / model_radius / _UNIT_SCALES))
        return _Frame(target.centre(), float(_UNIT_SCALES[mismatch.argmin()]))

    def enter(self, points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        return (points - self.origin) / self.scale

    def leave(self, placed: PlacedPoints) -> PlacedPoints:
        points, covariances = placed
        return PlacedPoints(points * self.scale + self.origin, covariances * self.scale**2)


class SurfaceFitter:
    """A model prepared once, to be called on any number of targets, from any thread.

    `samples` counts the kept draws of all chains. By default the chains run until they have
    converged, and 0 gives the MAP with its Laplace uncertainty.
    """

    @single_threaded_blas()
    def __init__(
        self,
        model: LowRankGP | Mesh,
        *,
        mirror: bool = False,
        samples: int | None = None,
        seed: int = 0,
    ) -> None:
        if samples is not None and samples < 0:
            raise InputError(f"`samples` must not be negative, got {samples}")
        self.model = generic_model(model) if isinstance(model, Mesh) else model
        self.mirror, self.samples, self.seed = mirror, samples, seed
        self.template = prepare_model(self.model)
        mean = self.model.mesh()
        self.centre, self.radius = mean.centre(), mean.radius()
        self.mean = mean.with_vertices(mean.vertices - self.centre)
        self.landmarks = None
        if known := self.model.landmarks:
            points, basis = self.model.at(known.points)
            self.landmarks = known.ids, points - self.centre, basis

    @single_threaded_blas()
    def __call__(
        self,
        target: Mesh,
        landmarks: Landmarks | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> SurfaceFit:
        """`progress` is told each further share of the expected work that is done."""
        began = time.perf_counter()
        target = without_specks(target)
        frame = _Frame.of(target, self.radius)
        surface, term = prepare_surface(target.with_vertices(frame.enter(target.vertices))), None
        if landmarks is not None:
            points = frame.enter(landmarks.points) + self.centre
            moved = Landmarks(landmarks.ids, points, landmarks.covariances / frame.scale**2)
            term = landmark_term(self.model, moved)

        mode = compiled(find_mode)(self.template, surface, term, np.bool_(self.mirror))
        mirrored, coefficients = float(mode.handedness) < 0, np.asarray(mode.params["shape"])
        shape = self.mean.with_vertices(self.mean.vertices + self.model.basis @ coefficients)
        doubts = verdict.shape_doubts(self.mean, shape, coefficients)
        doubts += verdict.side_doubts(mirrored, float(mode.mirror_gain))
        draws, root = self._draw(surface, term, mode, progress, extend=not doubts)

        vertices, covariances = frame.leave(place(self.mean.vertices, self.model.basis, mode, root))
        # A mirror image turns the triangles inside out.
        triangles = self.mean.triangles[:, ::-1] if mirrored else self.mean.triangles
        mesh, sd = Mesh(vertices, triangles, target.space), np.einsum("nii->n", covariances) ** 0.5
        carried = None
        if self.landmarks is not None:
            ids, points, basis = self.landmarks
            carried = Landmarks(ids, *frame.leave(place(points, basis, mode, root)), target.space)
            if term is not None:
                offsets = dataclasses.replace(term, handedness=mode.handedness).offsets(mode.params)
                doubts += verdict.landmark_doubts(ids, np.linalg.norm(offsets, axis=1))
        translations = frame.scale * draws.blocks["translation"].astype(float)
        translations += frame.origin - self.centre
        draws = dataclasses.replace(draws, blocks=draws.blocks | {"translation": translations})

        gaps, noise = Gaps.between(mesh, target), float(mode.noise) * frame.scale
        doubts += verdict.surface_doubts(gaps, noise) + verdict.unit_doubts(frame.scale)
        doubts += verdict.chain_doubts(draws)
        summary = {
            "verdict": "doubtful" if doubts else "good",
            "mean_distance": gaps.mean,
            "hausdorff": gaps.hausdorff,
            "median_sd": float(np.median(sd)),
            "noise": noise,
            "mirrored": mirrored,
            "method": draws.method,
            "rhat_max": draws.rhat_max,
            "ess_min": draws.ess_min,
            "acceptance": draws.acceptance,
            "seconds": time.perf_counter() - began,
            "warnings": doubts,
            "centre": self.centre.tolist(),
            "unit_scale": frame.scale,
        }
        return SurfaceFit(
            mesh, sd, gaps.from_fit, target, gaps.from_target, carried, draws, summary
        )

    def _draw(
        self,
        surface: Surface,
        landmarks: LandmarkTerm | None,
        mode: Mode,
        progress: Callable[[float], None],
        *,
        extend: bool,
    ) -> tuple[Draws, Float[np.ndarray, "size columns"]]:
        """The draws, and a square root of their covariance. More cannot mend a doubtful fit."""
        if self.samples != 0:
            mode = compiled(anchored)(self.template, surface, mode)
        posterior = mode.posterior(self.template, surface, landmarks)
        approximation, metric = compiled(approximate)(posterior, mode)
        if not np.isfinite(approximation.root).all():
            raise InputError("no fit was found: the mesh is nothing like the model")
        if self.samples == 0:
            return laplace_draws(approximation, self.seed), np.asarray(approximation.root)
        chains, length = chain_layout(self.samples or 0)
        lengths = [length] if self.samples else _LENGTHS[: None if extend else 1]
        proposal, steps = ICP(posterior, metric), chains * (WARMUP + lengths[0])
        keys = _keys(self.seed)[:chains]
        states = [compiled(start_chain)(proposal, approximation, key) for key in keys]
        draws = run_chains(posterior, proposal, states, lengths, lambda n: progress(n / steps))
        return draws, covariance_root(draws)


@jax.jit
def _keys(seed: int) -> list[jax.Array]:
    return list(jr.split(jr.key(seed), CHAINS))


def fit_surface(
    model: LowRankGP | Mesh, target: Mesh, landmarks: Landmarks | None = None, **options: Any
) -> SurfaceFit:
    """Fit one target, with the options of `SurfaceFitter`. A plain mesh gets the generic prior."""
    return SurfaceFitter(model, **options)(target, landmarks)
