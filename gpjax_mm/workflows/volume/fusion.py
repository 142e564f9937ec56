"""One label map from several atlases, each trusted where it looks like the fixed image."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.volume import Volume
from gpjax_mm.io.volumes import as_labels
from gpjax_mm.models.memory import row_blocks
from gpjax_mm.workflows.volume.agreement import local_correlation
from gpjax_mm.workflows.volume.scan import normalised

_SHARPNESS = 4.0  # A perfect local match outweighs an unrelated one by e to this power.


class Atlas(NamedTuple):
    """An image, its labels and their probabilities, all carried to the fixed grid."""

    warped: Volume
    labels: Volume
    probability: Volume


def fuse(fixed: Volume, atlases: Iterable[Atlas]) -> tuple[Volume, Volume]:
    """The label with the most weight in each voxel, and its share of the weight."""
    target, votes, weights = normalised(fixed.values, "fixed")[0], [], []
    for atlas in atlases:
        warped, labels, probability = (part.on_grid_of(fixed, "an atlas") for part in atlas)
        likeness = local_correlation(target, normalised(warped.values, "warped")[0]) ** 2
        votes.append(as_labels(labels).values.ravel())
        weights.append(((probability.values + 0.01) * np.exp(_SHARPNESS * likeness)).ravel())
    if not votes:
        raise InputError("there is no atlas to fuse")
    ids = np.unique(np.concatenate([np.unique(vote) for vote in votes]))
    winners, shares = np.empty(target.size, ids.dtype), np.empty(target.size, np.float32)
    for rows in row_blocks(target.size, len(ids)):
        tally = np.zeros((len(winners[rows]), len(ids)), np.float32)
        for vote, weight in zip(votes, weights, strict=True):
            tally[np.arange(len(tally)), np.searchsorted(ids, vote[rows])] += weight[rows]
        winners[rows], shares[rows] = (
            ids[tally.argmax(axis=1)],
            tally.max(axis=1) / tally.sum(axis=1),
        )
    labels, probability = (fixed.with_values(v.reshape(target.shape)) for v in (winners, shares))
    return labels, probability
