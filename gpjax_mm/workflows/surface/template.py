"""A model made ready for fitting, once for all targets."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.closest_point import Surface
from gpjax_mm.geometry.patch import Patch
from gpjax_mm.geometry.sampling import principal_axes, sample_surface
from gpjax_mm.inference.noise import Normal
from gpjax_mm.inference.residuals import StandardNormal
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.likelihoods.coarse_model import AbstractNodeModel, CoarseModel, coarse_model
from gpjax_mm.likelihoods.disc_model import disc_model
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.matched_surface import AbstractSurfaceTerm
from gpjax_mm.likelihoods.partial_surface import PartialSurfaceTerm, clutter_noise
from gpjax_mm.likelihoods.pose import UniformRotation
from gpjax_mm.likelihoods.surface import OBSERVATIONS, SAMPLES, SurfaceTerm
from gpjax_mm.models.low_rank import LowRankGP

# Nodes and modes of the rough levels.
_GLANCE, _SEARCH, _REFINE = (64, 12), (128, 12), (256, 48)


class Level(eqx.Module):
    """Some modes of the model on some nodes, matched with about as many samples of the target."""

    model: AbstractNodeModel
    modes: Int[Array, " kept"]
    samples: int = eqx.field(static=True)
    rough: bool = eqx.field(static=True)

    def surface(
        self, target: Surface | Patch, noise: ArrayLike, handedness: ArrayLike, **options: Any
    ) -> AbstractSurfaceTerm:
        if isinstance(target, Patch):
            return self.partial_surface(target, noise, handedness, **options)
        options |= {"samples": self.samples, "rough": self.rough}
        return SurfaceTerm(Normal(noise), self.model, target, OBSERVATIONS, handedness, **options)

    def partial_surface(
        self, target: Patch, noise: ArrayLike, handedness: ArrayLike, **options: Any
    ) -> PartialSurfaceTerm:
        robust = clutter_noise(noise, self.model.area)
        return PartialSurfaceTerm(robust, self.model, target, OBSERVATIONS, handedness, **options)

    def posterior(
        self, surface: AbstractSurfaceTerm, landmarks: LandmarkTerm | None, sds: ArrayLike = 1.0
    ) -> Posterior:
        """The prior, the landmarks if any, and last the surface term."""
        total = StandardNormal("shape", sds) + UniformRotation()
        if landmarks is not None:
            changes = (landmarks.basis[..., self.modes], surface.handedness)
            total += eqx.tree_at(lambda term: (term.basis, term.handedness), landmarks, changes)
        return total + surface

    def impartial(self, surface: AbstractSurfaceTerm, landmarks: LandmarkTerm | None) -> Posterior:
        """Without the rotation prior, whose density depends on the chart, to compare poses."""
        posterior = self.posterior(surface, landmarks)
        return posterior.where(lambda term: not isinstance(term, UniformRotation))


class Template(eqx.Module):
    """The levels are moved from `centre` to the origin, where float32 is most precise.

    `size` is the root of the area. `growth` holds the search level's coefficients that come
    closest to doubling the size. `is_error` marks the modes that stand for the model's own error.
    """

    glance: Level
    search: Level
    refine: Level
    full: Level
    centre: Float[Array, "3"]
    axes: Float[Array, "3 3"]
    radius: Float[Array, ""]
    size: Float[Array, ""]
    growth: Float[Array, " modes"]
    is_error: Bool[Array, " rank"]


def rough_level(full: CoarseModel, nodes: int, rank: int) -> Level:
    """The largest modes on discs."""
    variances = np.asarray(full.weights) @ np.sum(np.square(full.basis), axis=1)
    modes = np.argsort(-variances, kind="stable")[:rank]
    return Level(disc_model(full, nodes, modes), on_device(modes), nodes, rough=True)


def prepare_model(model: LowRankGP, error_modes: int = 0) -> Template:
    """The model at the resolutions of a fit. Its arrays no longer grow with the reference.

    The last `error_modes` get a prior sd that each target decides.
    """
    full = coarse_model(model)
    weights = np.asarray(full.weights)
    glance, search, refine = (rough_level(full, *sizes) for sizes in (_GLANCE, _SEARCH, _REFINE))
    mesh = full.mesh()
    rows = np.sqrt(weights)[:, None, None] * np.asarray(full.basis)[..., np.asarray(search.modes)]
    rows = np.float64(rows).reshape(-1, len(search.modes))
    # The ridge keeps a model that cannot grow from trying with absurd coefficients.
    ridge = (0.01 * mesh.radius()) ** 2 * np.eye(rows.shape[1])
    doubling = (np.sqrt(weights)[:, None] * mesh.vertices).ravel()
    growth = np.linalg.solve(rows.T @ rows + ridge, rows.T @ doubling)
    axes = principal_axes(sample_surface(mesh, 4096).points)
    at_origin = eqx.tree_at(lambda model: model.centre, full, on_device(np.zeros(3)))
    whole = Level(at_origin, on_device(np.arange(model.rank)), samples=SAMPLES, rough=False)
    is_error = np.arange(model.rank) >= model.rank - error_modes
    measures = (full.centre, axes, mesh.radius(), np.sqrt(np.asarray(full.area)), growth, is_error)
    return Template(glance, search, refine, whole, *on_device(measures))


def as_template(model: LowRankGP | Template) -> Template:
    return model if isinstance(model, Template) else prepare_model(model)


def centred(
    template: Template, target: Surface, landmarks: LandmarkTerm | None
) -> tuple[Surface, LandmarkTerm | None, Float[Array, "3"]]:
    """The data moved to the origin like the template, and what to add to a fit's translation."""
    offset = target.centre - template.centre
    if landmarks is not None:
        landmarks = eqx.tree_at(lambda term: term.observed, landmarks, landmarks.observed - offset)
    return eqx.tree_at(lambda surface: surface.centre, target, 0 * offset), landmarks, offset
