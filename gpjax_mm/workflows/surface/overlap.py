"""What a fitted surface and a scan have in common, and the scan's detail there."""

import numpy as np
from jaxtyping import Bool, Float

from gpjax_mm.geometry.detail import NormalField, detail_heights
from gpjax_mm.geometry.gaps import Gaps
from gpjax_mm.geometry.locate import Locator
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.topology import joins
from gpjax_mm.likelihoods.partial_surface import outlier_probability
from gpjax_mm.likelihoods.surface import REACH

_SAMPLES = 4096
# The fit's noise is that of its coarse nodes; single vertices stray about twice as far.
_VERTEX_NOISE = 2.0


class Overlap:
    """`fit` is the model's smooth surface, with repaired triangles. Lengths are the scan's.

    `outlier` is the probability that the scan at a vertex is something else than the object.
    """

    def __init__(self, fit: Mesh, scan: Mesh, noise: float, size: float, *, partial: bool) -> None:
        self.field, self.scan = NormalField(fit), Locator(scan)
        if not partial and self._faces_away():
            self.scan = Locator(Mesh(scan.vertices, scan.triangles[:, ::-1], scan.space))
        self.noise, self.size, self.partial = noise, size, partial
        slack = _VERTEX_NOISE * noise
        if not len(joins(scan.triangles).first):  # The tiles of a point cloud have gaps.
            slack = max(slack, (scan.vertex_areas().sum() / len(scan.triangles)) ** 0.5)
        self._limits = REACH * size, slack
        self.offsets = self.field.offsets(self.scan, np.zeros(len(fit.vertices)), *self._limits)
        self.outlier = self.offsets.seen * self.outlier_probability(self.offsets.heights)
        self.observed = (self.offsets.seen > 0) & ((self.outlier < 0.5) | (not partial))
        back = Locator(fit)(sample_surface(scan, _SAMPLES).points).distances
        self.gaps = Gaps(self.offsets.distances, back, fit.vertex_areas(), np.ones(_SAMPLES))

    def _faces_away(self) -> bool:
        """Each open sheet faces away from its own centre, and two flat ones may disagree."""
        every = slice(None, None, 1 + len(self.field.normals) // 256)
        facets = self.scan.normals[self.scan(self.field.mesh.vertices[every]).triangle]
        return bool(np.vdot(facets, self.field.normals[every]) < 0)

    def outlier_probability(self, gaps: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        return outlier_probability(gaps, _VERTEX_NOISE * self.noise, self.size)

    @property
    def deviation(self) -> Float[np.ndarray, " n"]:
        """The scan's height above each vertex, and zero where it is missing."""
        return self.offsets.heights * self.offsets.seen

    @property
    def observed_share(self) -> float:
        """Of the fit's area."""
        return float(np.average(self.observed, weights=self.gaps.fit_areas))

    @property
    def explained_share(self) -> float:
        """Of the scan's area."""
        return float(1 - self.outlier_probability(self.gaps.from_target).mean())

    def detail(self, ignored: Bool[np.ndarray, " n"]) -> Float[np.ndarray, "n 3"]:
        """What takes each vertex onto the scan. Outliers of a partial target do not count."""
        trust = (1 - self.partial * self.outlier) * ~ignored
        heights = detail_heights(self.field, self.scan, self.offsets, trust, *self._limits)
        return heights[:, None] * self.field.normals
