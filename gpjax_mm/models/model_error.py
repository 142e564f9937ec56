"""Further modes for what a small model cannot know about a new object."""

from dataclasses import replace

import numpy as np

from gpjax_mm.models.generic import MAX_RANK, generic_model
from gpjax_mm.models.low_rank import LowRankGP

_FEWEST_ADDED = 50
ERROR_SHARE = 0.5  # Of the generic prior's sd, before a target says more.


def with_error_modes(model: LowRankGP) -> LowRankGP:
    """The model's own modes, followed by weak generic ones up to the generic prior's rank.

    A model of n examples spans n - 1 directions, and is sure of all others. A model that has
    nearly that rank already is returned as it is.
    """
    count = MAX_RANK - model.rank
    if count < _FEWEST_ADDED:
        return model
    added = generic_model(model.mesh(), rank=count).basis
    return replace(model, basis=np.concatenate([model.basis, ERROR_SHARE * added], axis=2))
