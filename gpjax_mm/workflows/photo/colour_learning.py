"""Colour models from coloured meshes, such as scans or the fits of photographs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from gpjax_mm.models.face import FaceModel, colour_model
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.photo.colour_prior import with_smooth_colours
from gpjax_mm.workflows.photo.template import frame_of

_MOST_MODES = 100
_FEW_EXAMPLES = 30  # With this many, the smooth modes have half their variance.


def learn_colours(
    model: FaceModel | LowRankGP,
    colours: Sequence[Float[np.ndarray, "n 3"]],
    *,
    rank: int | None = None,
) -> FaceModel:
    """The model with the examples' colours: `rank` PCA modes at most, then smooth ones.

    The smooth modes stand in for the people who are not among the examples, so one is enough.
    """
    model = FaceModel(model) if isinstance(model, LowRankGP) else model
    learned = colour_model(model.shape.reference, colours, rank=rank or _MOST_MODES)
    mean = model.mesh()
    upright = mean.with_vertices(frame_of(model).enter(mean.vertices))
    strength = (1 + len(colours) / _FEW_EXAMPLES) ** -0.5
    return replace(model, colour=with_smooth_colours(learned, upright, strength))
