"""The pose of a part, taken about the part itself.

About the model's centre, each bend of the missing part swings the seen one, and the pose must
follow along a curve that no sampler's metric can. The change of translation keeps volume.
"""

from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from gpjax_mm.geometry.closest_point import Surface
from gpjax_mm.geometry.patch import Patch
from gpjax_mm.likelihoods.coarse_model import CoarseModel
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.pose import orientation
from gpjax_mm.precision import matmul
from gpjax_mm.rotations import rotate
from gpjax_mm.workflows.surface.mode import Mode
from gpjax_mm.workflows.surface.template import Template

Pivot = tuple[Float[Array, "1 3"], Float[Array, "1 3 rank"]]


def pivoted(
    template: Template, target: Surface | Patch, landmarks: LandmarkTerm | None, mode: Mode
) -> tuple[Template, LandmarkTerm | None, Mode, Pivot]:
    """The same posterior, with `translation` the place of the middle of the anchors."""
    model, params = template.full.model, mode.params
    assert isinstance(model, CoarseModel)
    nodes = model.triangles[mode.anchors[1]].ravel()
    shares = jnp.zeros(len(model.points)).at[nodes].add(1 / len(nodes))
    point, basis = shares @ model.points, jnp.tensordot(shares, model.basis, 1)
    template = eqx.tree_at(lambda t: t.full.model, template, model.relative_to(point, basis))
    if landmarks is not None:
        landmarks = replace(
            landmarks, points=landmarks.points - point, basis=landmarks.basis - basis
        )
    offset = point + matmul(basis, params["shape"])
    place = params["translation"] + rotate(orientation(params["rotation"], mode.handedness), offset)
    mode = mode._replace(params=params | {"translation": place})
    precision = mode.posterior(template, target, landmarks).expand(mode.params).precision
    return template, landmarks, mode._replace(precision=precision), (point[None], basis[None])
