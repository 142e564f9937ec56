"""What the draws of a registration say about its displacement, labels and landmarks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.interpolation import values_at
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Volume, transformed
from gpjax_mm.geometry.warp import Warp, moved
from gpjax_mm.io.volumes import as_labels
from gpjax_mm.workflows.parallel import cores, single_threaded_blas, thread_pool
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.volume.labels import LabelTransfer
from gpjax_mm.workflows.volume.registration import Registration
from gpjax_mm.workflows.volume.sampling import chain_draws, laplace_draws

_LAPLACE_DRAWS = 32
_ATLAS_ERROR = 0.4
_MOST_THREADS = 4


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
        # Laplace draws come in mirrored pairs, around a mean that is known.
        is_paired = self.draws.method == "laplace"
        distinct = self.coefficients[:: 1 + is_paired]

        def squares(draw: np.ndarray) -> np.ndarray:
            return moved(registration.linear, registration.deformation(draw - mean)) ** 2

        total = sum(_in_threads(squares, distinct))
        return np.sqrt(total / max(len(distinct) - (not is_paired), 1))

    def sd(self) -> Volume:
        """The root of the trace of each voxel's covariance, in millimetres."""
        return self.registration.fixed.with_values(np.linalg.norm(self.axis_sd(), axis=0))

    def transfer(self, labels: Volume, atlas_error: float = _ATLAS_ERROR) -> LabelTransfer:
        """Carry labels of the moving image through the best warp and through every draw.

        The atlas's borders are off by the share `atlas_error` of the deformation between the two
        anatomies. With 0, probabilities and intervals are those of the warp alone.
        """
        if not 0 <= atlas_error < np.inf:
            raise InputError(f"`atlas_error` must be finite and not negative, got {atlas_error}")
        labels, registration = as_labels(labels), self.registration
        ids = np.union1d(labels.values, np.zeros(1, labels.values.dtype))
        # Positions count from the background, since zero is what lies beyond the image.
        zero = np.searchsorted(ids, 0)
        positions = (np.searchsorted(ids, labels.values) - zero).astype(np.int32)
        grid, count = registration.fixed.grid, len(self.coefficients)
        to_index = np.linalg.solve(labels.affine, registration.affine)
        error = atlas_error * registration.bending
        # A voxel's probability depends on the error at that voxel alone, so one shift serves all.
        shifts = error * _even_normals(count)
        votes = np.empty((count, *grid.shape), np.min_scalar_type(len(ids)))

        def vote(row: int) -> None:
            points, shifted = registration.deformation(self.coefficients[row]), to_index.copy()
            points += places
            shifted[:3, 3] += to_index[:3, :3] @ shifts[row]
            votes[row] = values_at(positions, moved(shifted, points), "nearest") + zero

        places = grid.coordinates()
        list(_in_threads(vote, range(count)))
        carried = registration.warp.resample(labels, "nearest")
        return LabelTransfer(carried, ids, votes, error, registration.problem.fixed.grid.size)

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


def _in_threads(function: Callable, items: Sequence) -> Iterator:
    """A few at a time, since each holds several fields."""
    threads = min(cores(), _MOST_THREADS)
    with single_threaded_blas(), thread_pool(threads) as pool:
        for first in range(0, len(items), threads):
            yield from pool.map(function, items[first : first + threads])


def _even_normals(count: int) -> Float[np.ndarray, "count 3"]:
    """Standard normal points that fill their distribution more evenly than random ones."""
    steps = 1.2207440846 ** -np.arange(1, 4)  # The golden ratio's kin in three dimensions.
    return ndtri((0.5 + np.outer(np.arange(count), steps)) % 1)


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
    return Uncertainty(registration, *laplace_draws(registration, _LAPLACE_DRAWS, seed))
