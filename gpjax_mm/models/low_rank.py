"""The low-rank Gaussian process that serves shape, expression and colour."""

from dataclasses import replace
from typing import TYPE_CHECKING

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import BasisKernel, Kernel, VertexField
from gpjax_mm.models import modes
from gpjax_mm.models.density import noisy_log_density
from gpjax_mm.models.examples import Examples, as_values
from gpjax_mm.models.memory import require_basis_memory, require_memory, row_blocks
from gpjax_mm.models.regions import region_indices, submesh
from gpjax_mm.models.regression import CoefficientPosterior, observations, regress
from gpjax_mm.precision import matmul

if TYPE_CHECKING:
    from gpjax_mm.models.interpolation import Interpolation


class LowRankGP(eqx.Module):
    """value = mean + basis @ coefficients, with standard normal coefficients.

    For a shape the values are absolute positions. The basis carries the standard deviations and
    need not be orthogonal. `landmarks` are points on the reference. `noise_variance` is independent
    noise on each number, as in probabilistic PCA.

    `instance` is for use inside JAX. The other methods are preparation, in NumPy.
    """

    reference: Mesh
    mean: Float[np.ndarray, "n dim"]
    basis: Float[np.ndarray, "n dim rank"]
    landmarks: Landmarks | None = None
    noise_variance: float = 0.0

    @property
    def rank(self) -> int:
        return self.basis.shape[-1]

    @property
    def dim(self) -> int:
        return self.basis.shape[-2]

    @property
    def is_shape(self) -> bool:
        """Whether the mean lies like the reference, as that of colours or expressions does not."""
        vertices = self.reference.vertices
        if self.mean.shape != vertices.shape:
            return False
        return bool(np.var(self.mean - vertices, axis=0).sum() <= vertices.var(axis=0).sum() / 2)

    def instance(self, coefficients: Float[Array, " rank"]) -> Float[Array, "n dim"]:
        return matmul(self.basis, coefficients) + self.mean

    def values(self, coefficients: ArrayLike) -> Float[np.ndarray, "*batch n dim"]:
        """Instances in float64. Coefficients left off the end are zero."""
        coefficients = np.atleast_1d(np.asarray(coefficients, dtype=np.float64))
        *batch, given = coefficients.shape
        if given > self.rank:
            raise InputError(f"{given} coefficients for a model of rank {self.rank}")
        count = int(np.prod(batch))
        self._require_room(count)
        values = np.empty((*batch, *self.mean.shape))
        for rows in row_blocks(len(self.mean), self.dim * max(given, count)):
            offsets = np.tensordot(coefficients, self.basis[rows, :, :given], (-1, -1))
            values[..., rows, :] = self.mean[rows] + offsets
        return values

    def mesh(self, coefficients: ArrayLike = ()) -> Mesh:
        """The shape with these leading coefficients; the mean shape without any."""
        values = self.values(coefficients)
        if values.shape != self.reference.vertices.shape:
            raise InputError(f"values of shape {values.shape} are not one mesh: use `values`")
        return self.reference.with_vertices(values)

    def sample(self, key: PRNGKeyArray, count: int) -> Float[np.ndarray, "count n dim"]:
        """Random instances, without the noise."""
        self._require_room(count)
        return self.values(jax.random.normal(key, (count, self.rank)))

    def at(
        self, points: ArrayLike
    ) -> tuple[Float[np.ndarray, "q dim"], Float[np.ndarray, "q dim rank"]]:
        """Mean and basis at any points of the reference, interpolated within triangles.

        For a shape it is the displacement that is interpolated, so a point keeps its offset from
        the surface.
        """
        return self._interpolated(self._interpolation(points))

    def kernel(self) -> Kernel:
        """The model's covariance without the noise, to combine with other kernels."""
        return BasisKernel(VertexField(self.reference.vertices, self.basis))

    def vertex_variances(self) -> Float[np.ndarray, " n"]:
        """The expected squared distance of each vertex from its mean, without the noise."""
        return np.einsum("ndr,ndr->n", self.basis, self.basis, dtype=np.float64)

    def total_variance(self) -> float:
        """`vertex_variances` averaged over the surface."""
        return float(self.reference.vertex_weights() @ self.vertex_variances())

    def mode_variances(self) -> Float[np.ndarray, " modes"]:
        """The parts of `total_variance` along the principal modes, largest first."""
        return modes.spectrum(self.basis, self.reference.vertex_weights())[0]

    def deviations(self, examples: Examples) -> Float[np.ndarray, "*batch n dim"]:
        """Examples minus the mean. They are in correspondence with the model and in its pose."""
        return as_values(examples, self.mean.shape) - self.mean

    def coefficients(self, examples: Examples) -> Float[np.ndarray, "*batch rank"]:
        """The smallest coefficients whose instance is closest, in area-weighted least squares."""
        weights = self.reference.vertex_weights()
        products = modes.weighted_products(self.basis, weights, self.deviations(examples))
        variances, rotation = modes.spectrum(self.basis, weights)
        return products @ rotation / variances @ rotation.T

    def project(self, shape: Mesh) -> Mesh:
        """The model's shape that is closest to this one."""
        return self.mesh(self.coefficients(shape))

    def log_density(self, examples: Examples) -> Float[np.ndarray, "*batch"]:
        """The log density of all the values, under probabilistic PCA (thesis eq. 2.26).

        A model without noise has no density off its span. It gives that of the projection's
        coefficients instead, which is the one that Scalismo reports.
        """
        if self.noise_variance == 0:
            squares = np.sum(self.coefficients(examples) ** 2, axis=-1)
            return -(squares + self.rank * np.log(2 * np.pi)) / 2
        return noisy_log_density(self.basis, self.noise_variance, self.deviations(examples))

    def condition(
        self,
        observed: Landmarks | ArrayLike,
        *,
        at: ArrayLike | None = None,
        sd: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
    ) -> "LowRankGP":
        """The posterior model, given observed values in the model's pose (thesis 2.1.6).

        Landmarks are matched to the model's by id; an array holds the values at the reference's
        points `at`. The noise is `sd` or `covariance`, for all observations or for each, and the
        model's own noise adds to it. A landmark that states a covariance keeps it.
        """
        posterior = self._regress(observed, at, sd, covariance)
        basis = modes.recombine(self.basis, posterior.root)
        return replace(self, mean=self.values(posterior.mean), basis=basis)

    def posterior_mean(
        self,
        observed: Landmarks | ArrayLike,
        *,
        at: ArrayLike | None = None,
        sd: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
    ) -> Float[np.ndarray, "n dim"]:
        """The mean of `condition`, without the cost of a new basis."""
        return self.values(self._regress(observed, at, sd, covariance).mean)

    def marginalise(self, region: ArrayLike) -> "LowRankGP":
        """The model on the vertices that a mask or indices select, with the landmarks among them.

        Coefficients keep their meaning.
        """
        indices = region_indices(region, len(self.mean))
        landmarks = self.landmarks
        if landmarks is not None:
            selected = np.bincount(indices, minlength=len(self.mean))
            inside = self._interpolation(landmarks.points)(selected) > 1 - 1e-3
            ids = [name for name, kept in zip(landmarks.ids, inside, strict=True) if kept]
            landmarks = landmarks.select(ids) if ids else None
        reference = submesh(self.reference, indices)
        return LowRankGP(
            reference, self.mean[indices], self.basis[indices], landmarks, self.noise_variance
        )

    def truncate(self, rank: int | None = None, *, tolerance: float = 0.0) -> "LowRankGP":
        """The best model with at most `rank` modes, or fewer if they lose only `tolerance`.

        Its modes are orthogonal under area weights and in order. If this model's already are, they
        are kept, and coefficients keep their meaning.
        """
        if (rank is not None and rank < 0) or not 0 <= tolerance < 1:
            raise InputError(f"cannot truncate to rank {rank} with tolerance {tolerance}")
        weights = self.reference.vertex_weights()
        gram = modes.weighted_gram(self.basis, weights)
        if modes.is_principal(gram):
            variances, rotation = gram.diagonal(), np.eye(self.rank)
        else:
            variances, rotation = modes.principal_modes(self.basis, weights)
        count = modes.modes_within(variances, variances.sum(), tolerance)
        return replace(self, basis=modes.recombine(self.basis, rotation[:, :count][:, :rank]))

    def resample(self, reference: Mesh) -> "LowRankGP":
        """The model on another mesh of the same surface. Coefficients keep their meaning."""
        require_basis_memory(len(reference.vertices), self.dim, self.rank)
        interpolation = self._interpolation(reference.vertices)
        gap = np.median(np.linalg.norm(interpolation.offsets, axis=1))
        if gap > 0.1 * self.reference.radius():
            raise InputError(
                f"the new mesh lies {gap:.3g} from the model's reference, whose radius is "
                f"{self.reference.radius():.3g}: give the same surface in the same pose and units"
            )
        mean, basis = self._interpolated(interpolation)
        return replace(self, reference=reference, mean=mean, basis=basis)

    def _require_room(self, instances: int) -> None:
        size = 8 * instances * self.mean.size
        require_memory(size, f"making {instances:,} instances", "make fewer at a time")

    def _interpolation(self, points: ArrayLike) -> "Interpolation":
        # Imported here because it loads SciPy, which reading and sampling a model do not need.
        from gpjax_mm.models.interpolation import interpolation

        return interpolation(self.reference, points)

    def _interpolated(
        self, interpolation: "Interpolation"
    ) -> tuple[Float[np.ndarray, "q dim"], Float[np.ndarray, "q dim rank"]]:
        mean = interpolation(np.asarray(self.mean, dtype=np.float64))
        return mean + interpolation.offsets if self.is_shape else mean, interpolation(self.basis)

    def _regress(
        self,
        observed: Landmarks | ArrayLike,
        at: ArrayLike | None,
        sd: ArrayLike | None,
        covariance: ArrayLike | None,
    ) -> CoefficientPosterior:
        if at is None:
            if not isinstance(observed, Landmarks):
                raise InputError("give `at`, the points of the reference that were observed")
            at = self._landmark_points(observed)
        mean, basis = self.at(at)
        values, noise = observations(observed, mean.shape, sd, covariance)
        return regress(basis, values - mean, noise + self.noise_variance * np.eye(self.dim))

    def landmarks_covering(self, observed: Landmarks) -> Landmarks:
        """The model's own landmarks, which must include every observed id."""
        known = self.landmarks.ids if self.landmarks else ()
        missing = ", ".join(repr(name) for name in observed.ids if name not in known)
        if missing or self.landmarks is None:
            raise InputError(
                f"the model has no landmark named {missing}; it has {', '.join(known) or 'none'}"
            )
        return self.landmarks

    def _landmark_points(self, observed: Landmarks) -> Float[np.ndarray, "k 3"]:
        known = self.landmarks_covering(observed)
        if observed.space and self.reference.space not in (None, observed.space):
            raise InputError(
                f"the landmarks are in {observed.space} and the model is in "
                f"{self.reference.space}: convert them first"
            )
        return known.select(observed.ids).points
