"""What the draws of a registration say about its displacement, labels and landmarks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Volume, transformed
from gpjax_mm.geometry.warp import Warp, moved
from gpjax_mm.io.volumes import as_labels
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.volume.registration import Registration
from gpjax_mm.workflows.volume.sampling import chain_draws, laplace_draws

LAPLACE_DRAWS = 32


@dataclass(frozen=True, eq=False)
class LabelTransfer:
    """`labels` come through the best warp; `votes` are each draw's, as positions in `ids`."""

    labels: Volume
    ids: Int[np.ndarray, " labels"]
    votes: Int[np.ndarray, "draws x y z"]

    def probability(self, label: int) -> Volume:
        if label not in self.ids:
            raise InputError(f"there is no label {label}")
        return self._share(np.asarray(label))

    @cached_property
    def confidence(self) -> Volume:
        """The probability of the label that each voxel was given."""
        return self._share(self.labels.values)

    def _share(self, labels: Int[np.ndarray, "..."]) -> Volume:
        wanted = np.searchsorted(self.ids, labels).astype(self.votes.dtype)
        count = np.zeros(self.votes.shape[1:], np.float32)
        for vote in self.votes:
            count += vote == wanted
        return self.labels.with_values(count / len(self.votes))

    @cached_property
    def volumes(self) -> list[dict[str, float]]:
        """Each label's volume in mm³: by the best warp, and the draws' 5, 50 and 95% points."""
        best = np.searchsorted(self.ids, self.labels.values)
        counts = [np.bincount(v.ravel(), minlength=len(self.ids)) for v in (best, *self.votes)]
        sizes = self.labels.grid.voxel_volume * np.array(counts)
        points = np.quantile(sizes[1:], [0.05, 0.5, 0.95], axis=0, method="weibull")
        names, rows = ("volume", "low", "median", "high"), np.vstack([sizes[0], points]).T.round(3)
        return [
            {"label": int(label), **dict(zip(names, row.tolist(), strict=True))}
            for label, row in zip(self.ids, rows, strict=True)
            if label
        ]


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """`coefficients` are whole draws. `draws` has their smoothest part, with its diagnostics."""

    registration: Registration
    coefficients: Sequence[np.ndarray]
    draws: Draws

    def warps(self) -> Iterator[Warp]:
        """Unlike the best warp, a draw may fold in places."""
        return map(self.registration.warp_of, self.coefficients)

    def axis_sd(self) -> Float[np.ndarray, "3 x y z"]:
        """Of each component of the displacement, in RAS."""
        registration, mean = self.registration, sum(self.coefficients) / len(self.coefficients)
        squares = np.zeros((3, *registration.fixed.grid.shape), np.float32)
        # Laplace draws come in mirrored pairs, around a mean that is known.
        is_paired = self.draws.method == "laplace"
        distinct = self.coefficients[:: 1 + is_paired]
        with single_threaded_blas():
            for draw in distinct:
                squares += moved(registration.linear, registration.deformation(draw - mean)) ** 2
        return np.sqrt(squares / max(len(distinct) - (not is_paired), 1))

    def sd(self) -> Volume:
        """The root of the trace of each voxel's covariance, in millimetres."""
        return self.registration.fixed.with_values(np.linalg.norm(self.axis_sd(), axis=0))

    def transfer(self, labels: Volume) -> LabelTransfer:
        """Carry labels of the moving image through the best warp and through every draw."""
        labels, best = as_labels(labels), self.registration.warp
        ids = np.union1d(labels.values, np.zeros(1, labels.values.dtype))
        # Positions count from the background, since zero is what lies beyond the image.
        zero = np.searchsorted(ids, 0)
        positions = labels.with_values((np.searchsorted(ids, labels.values) - zero).astype("i4"))
        votes = np.empty((len(self.coefficients), *best.grid.shape), np.min_scalar_type(len(ids)))
        with single_threaded_blas():
            for vote, warp in zip(votes, self.warps(), strict=True):
                vote[...] = warp.resample(positions, "nearest").values + zero
        return LabelTransfer(best.resample(labels, "nearest"), ids, votes)

    def carry(self, landmarks: Landmarks) -> Landmarks:
        """RAS landmarks of the fixed image in the moving one, with their covariances."""
        registration, points = self.registration, landmarks.points
        field = registration.model.at(points)
        best, *draws = (
            transformed(registration.affine, points + field(coefficients))
            for coefficients in (registration.mode, *self.coefficients)
        )
        offsets = draws - np.mean(draws, axis=0)
        covariances = np.einsum("nka,nkb->kab", offsets, offsets) / max(len(offsets) - 1, 1)
        return Landmarks(landmarks.ids, best, covariances, "RAS")


def uncertainty(
    registration: Registration,
    samples: int = 0,
    *,
    seed: int = 0,
    progress: Callable[[float], None] = lambda share: None,
) -> Uncertainty:
    """By `samples` draws of Markov chains or, without any, by the Laplace approximation.

    Both hold the affine stage fixed.
    """
    if samples < 0:
        raise InputError(f"`samples` cannot be negative, got {samples}")
    if samples:
        return Uncertainty(registration, *chain_draws(registration, samples, seed, progress))
    return Uncertainty(registration, *laplace_draws(registration, LAPLACE_DRAWS, seed))
