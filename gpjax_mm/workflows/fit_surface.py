"""Fitting one surface with the defaults: meshes in, a judged result in the target's frame out."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.random as jr
import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.closest_point import prepare_surface
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.likelihoods.landmarks import landmarks as landmark_term
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows import verdict
from gpjax_mm.workflows.chains import laplace_draws, run_chains
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.fit import (
    CHAINS,
    WARMUP,
    anchored,
    approximate,
    chain_layout,
    find_mode,
    start_chain,
)
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.results import SurfaceFit
from gpjax_mm.workflows.template import prepare_model
from gpjax_mm.workflows.uncertainty import covariance_root, place

# Draws for each chain at which convergence is checked by default.
_LENGTHS = (200, 250, 300, 400, 500, 700, 1000)
_UNIT_SCALES = np.array([*10.0 ** np.arange(-6, 7), 25.4, 1 / 25.4])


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
        mean = Mesh(self.model.mean, self.model.reference.triangles)
        self.centre, self.radius = mean.centre(), mean.radius()
        self.mean = mean.with_vertices(mean.vertices - self.centre)
        self.anchors = self.model.landmarks and self.model.at(self.model.landmarks.points)

    @single_threaded_blas()
    def __call__(
        self,
        target: Mesh,
        landmarks: Landmarks | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> SurfaceFit:
        """`progress` is told each further share of the expected work that is done."""
        began = time.perf_counter()
        origin = target.centre()
        ratios = np.abs(np.log(max(target.radius(), 1e-300) / self.radius / _UNIT_SCALES))
        scale = float(_UNIT_SCALES[ratios.argmin()])
        # From here on the target is at the origin and in the model's units.
        local = target.with_vertices((target.vertices - origin) / scale)
        surface, term = prepare_surface(local), None
        if landmarks is not None:
            points = (landmarks.points - origin) / scale + self.centre
            moved = Landmarks(landmarks.ids, points, landmarks.covariances / scale**2)
            term = landmark_term(self.model, moved)

        mode = compiled(find_mode)(self.template, surface, term, np.bool_(self.mirror))
        if self.samples != 0:
            mode = compiled(anchored)(self.template, surface, mode)
        posterior = mode.posterior(self.template, surface, term)
        chains, length = chain_layout(self.samples or 0)
        approximation, metric = compiled(approximate)(posterior, mode)
        params, mirrored = jax.device_get(mode.params), float(mode.handedness) < 0
        root = np.asarray(approximation.root)
        if not np.isfinite(root).all():
            raise InputError("no fit was found: the mesh is nothing like the model")
        shape = self.mean.with_vertices(self.mean.vertices + self.model.basis @ params["shape"])
        doubts = verdict.side_doubts(mirrored, float(mode.mirror_gain))
        doubts += verdict.shape_doubts(self.mean, shape, params["shape"])

        if self.samples == 0:
            draws = laplace_draws(approximation, self.seed)
        else:
            # More draws cannot mend a fit that is already in doubt.
            lengths = [length] if self.samples else _LENGTHS[: 1 if doubts else None]
            proposal, steps = ICP(posterior, metric), chains * (WARMUP + lengths[0])
            keys = _keys(self.seed)[:chains]
            states = [compiled(start_chain)(proposal, approximation, key) for key in keys]
            draws = run_chains(posterior, proposal, states, lengths, lambda n: progress(n / steps))
            root = covariance_root(draws)
        translations = draws.blocks["translation"] * np.float64(scale) + (origin - self.centre)
        draws = dataclasses.replace(draws, blocks=draws.blocks | {"translation": translations})

        def placed(mean: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            points, covariances = place(mean, basis, params, -1.0 if mirrored else 1.0, root)
            return points * scale + origin, covariances * scale**2

        vertices, covariances = placed(self.mean.vertices, self.model.basis)
        # A mirror image turns the triangles inside out.
        triangles = self.mean.triangles[:, ::-1] if mirrored else self.mean.triangles
        mesh = Mesh(vertices, triangles, target.space)
        sd = np.sqrt(np.einsum("nii->n", covariances))
        carried = None
        if self.model.landmarks and self.anchors:
            mean, basis = self.anchors
            carried = Landmarks(
                self.model.landmarks.ids, *placed(mean - self.centre, basis), target.space
            )
        distances = locate(target, mesh.vertices).distances
        target_distances = locate(mesh, target.vertices).distances

        doubts += verdict.surface_doubts(mesh, distances, target, target_distances)
        if term is not None and carried is not None:
            offsets = np.asarray(posterior.terms[-2].residuals(params).values).reshape(-1, 3)
            doubts += verdict.landmark_doubts(carried.ids, np.linalg.norm(offsets, axis=1))
        if scale != 1:
            doubts.append(
                f"The target is about {scale:g} times the model's size, so it was taken to be in "
                "other units. The results are in the target's."
            )
        doubts += verdict.chain_doubts(draws)
        summary = {
            "verdict": "doubtful" if doubts else "good",
            **_distance_summary((mesh, distances), (target, target_distances)),
            "median_sd": float(np.median(sd)),
            "noise": float(mode.noise) * scale,
            "mirrored": mirrored,
            "method": draws.method,
            "rhat_max": draws.rhat_max,
            "ess_min": draws.ess_min,
            "acceptance": draws.acceptance,
            "seconds": time.perf_counter() - began,
            "warnings": doubts,
            "centre": self.centre.tolist(),
            "unit_scale": scale,
        }
        return SurfaceFit(mesh, sd, distances, target, target_distances, carried, draws, summary)


@jax.jit
def _keys(seed: int) -> list[jax.Array]:
    return list(jr.split(jr.key(seed), CHAINS))


def _distance_summary(*sides: tuple[Mesh, np.ndarray]) -> dict[str, Any]:
    """Both directions, weighted by area, so that unused vertices and dense patches do not count."""
    weighted = [(mesh.vertex_weights(), distances) for mesh, distances in sides]
    return {
        "mean_distance": float(np.mean([weights @ gaps for weights, gaps in weighted])),
        "hausdorff": float(max(gaps[weights > 0].max() for weights, gaps in weighted)),
    }


def fit_surface(
    model: LowRankGP | Mesh, target: Mesh, landmarks: Landmarks | None = None, **options: Any
) -> SurfaceFit:
    """Fit one target, with the options of `SurfaceFitter`. A plain mesh gets the generic prior."""
    return SurfaceFitter(model, **options)(target, landmarks)
