"""A model made ready for fitting, once for all targets."""

import dataclasses

import equinox as eqx
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.closest_point import Surface
from gpjax_mm.geometry.sampling import principal_axes, sample_surface
from gpjax_mm.inference.noise import Normal
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.likelihoods.coarse_model import AbstractNodeModel, coarse_model
from gpjax_mm.likelihoods.disc_model import disc_model
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.prior import prior
from gpjax_mm.likelihoods.surface import Anchors, SurfaceTerm
from gpjax_mm.models.low_rank import LowRankGP

# Nodes and modes of the rough levels.
_GLANCE, _SEARCH, _REFINE = (64, 12), (128, 12), (256, 48)


class Level(eqx.Module):
    """Some modes of the model on some nodes, matched with about as many samples of the target."""

    model: AbstractNodeModel
    modes: Int[Array, " kept"]
    samples: int = eqx.field(static=True)
    rough: bool = eqx.field(static=True)

    def posterior(
        self,
        target: Surface,
        landmarks: LandmarkTerm | None,
        noise: ArrayLike,
        handedness: ArrayLike,
        anchors: Anchors = (None, None),
    ) -> Posterior:
        """The prior, the landmarks if any, and last the surface term."""
        total = prior()
        if landmarks is not None:
            changes = (landmarks.basis[..., self.modes], handedness)
            total += eqx.tree_at(lambda term: (term.basis, term.handedness), landmarks, changes)
        return total + dataclasses.replace(self.surface(target, noise, handedness), anchors=anchors)

    def surface(self, target: Surface, noise: ArrayLike, handedness: ArrayLike) -> SurfaceTerm:
        options = {"handedness": handedness, "samples": self.samples, "rough": self.rough}
        return SurfaceTerm(Normal(noise), self.model, target, **options)


class Template(eqx.Module):
    """The levels are moved from `centre` to the origin, where float32 is most precise.

    `size` is the root of the area. `growth` holds the search level's coefficients that come
    closest to doubling the size.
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


def prepare_model(model: LowRankGP) -> Template:
    """The model at the resolutions of a fit. Its arrays no longer grow with the reference."""
    full = coarse_model(model)
    weights = np.asarray(full.weights)
    largest_first = np.argsort(-weights @ np.sum(np.square(full.basis), axis=1), kind="stable")

    def level(nodes: int, rank: int) -> Level:
        modes = largest_first[:rank]
        return Level(disc_model(full, nodes, modes), on_device(modes), nodes, rough=True)

    search, mesh = level(*_SEARCH), full.mesh()
    rows = np.sqrt(weights)[:, None, None] * np.asarray(full.basis)[..., np.asarray(search.modes)]
    rows = np.float64(rows).reshape(-1, len(search.modes))
    # The ridge keeps a model that cannot grow from trying with absurd coefficients.
    ridge = (0.01 * mesh.radius()) ** 2 * np.eye(rows.shape[1])
    doubling = (np.sqrt(weights)[:, None] * mesh.vertices).ravel()
    growth = np.linalg.solve(rows.T @ rows + ridge, rows.T @ doubling)
    axes = principal_axes(sample_surface(mesh, 4096).points)
    at_origin = eqx.tree_at(lambda model: model.centre, full, on_device(np.zeros(3)))
    whole = Level(at_origin, on_device(np.arange(model.rank)), samples=1024, rough=False)
    measures = on_device((full.centre, axes, mesh.radius(), np.sqrt(np.asarray(full.area)), growth))
    return Template(level(*_GLANCE), search, level(*_REFINE), whole, *measures)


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
