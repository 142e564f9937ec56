"""Finding the face on a scan in any pose, as landmarks from which a surface fit can start."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from gpjax_mm.detection.candidates import Candidate, Detector
from gpjax_mm.detection.forest_detector import ForestDetector
from gpjax_mm.detection.network_detector import NetworkDetector
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import principal_axes, sample_surface
from gpjax_mm.io.images import Photo
from gpjax_mm.io.scans import Scan
from gpjax_mm.models import anatomy
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.workflows.detection.choice import load_detector
from gpjax_mm.workflows.detection.lifting import Lifted, Placement, PoseProblem, lift
from gpjax_mm.workflows.detection.matching import Matching, match_ids
from gpjax_mm.workflows.detection.scan_views import SIZE, Studio, looking_at
from gpjax_mm.workflows.parallel import single_threaded_blas

# Supports: for a closer look, for a face, and for the end of the search.
_PROMISING, _ENOUGH, _CERTAIN = 0.55, 0.72, 0.78
_YAWS, _CLOSE = (0, -18, 18), 1.6  # Of the closer look, which frames this many eye distances.
_OURS = ForestDetector, NetworkDetector
_DETECTOR_SD = 0.025  # In eye distances: what detectors and models mean by a landmark differs.


class ScanAlignment(NamedTuple):
    """scan = scale * rotation @ model + translation. `landmarks` are those that were believed."""

    landmarks: Landmarks
    rotation: Float[np.ndarray, "3 3"]
    translation: Float[np.ndarray, "3"]
    scale: float
    support: float


@single_threaded_blas()
def align_scan(
    model: LowRankGP,
    scan: Scan | Mesh,
    photographs: Sequence[tuple[Photo, Camera]] = (),
    *,
    detector: Detector | None = None,
    seed: int = 0,
) -> ScanAlignment | None:
    """None if no face is seen. The cameras of `photographs` see the scan's own coordinates.

    Without them, or if they show no face, the scan is rendered from all sides.
    """
    scan = scan if isinstance(scan, Scan) else Scan(scan)
    if not scan.mesh.area_vectors().any():
        return None
    finder = _Finder(model, Studio(scan), detector or load_detector(), seed)
    best = finder.in_photographs(photographs)
    if best is None or best.pose.support < _ENOUGH:
        best = finder.in_renders()
    if best is None:
        return None
    believed, frame, pose = best.beliefs > 0.5, finder.frame, best.pose
    ids = [finder.ids[row] for row in np.array(finder.matching.model)[believed]]
    covariances = best.covariances[believed] + (_DETECTOR_SD * pose.scale) ** 2 * np.eye(3)
    landmarks = Landmarks(ids, best.points[believed], covariances, scan.mesh.space)
    rotation, scale = pose.rotation @ frame.axes, pose.scale / frame.unit
    translation = pose.translation - scale * rotation @ frame.origin
    return ScanAlignment(landmarks, rotation, translation, scale, pose.support)


class _Finder:
    matching: Matching

    def __init__(self, model: LowRankGP, studio: Studio, detector: Detector, seed: int) -> None:
        self.studio, self.detector, self.seed = studio, detector, seed
        known = model.landmarks or Landmarks((), np.empty((0, 3)))
        self.ids, points = known.ids, model.at(known.points)[0]
        self.frame = anatomy.upright_frame(model.mesh(), anatomy.understood(self.ids, points))
        self.points = self.frame.enter(points)
        # Our own views need no search for small or turned faces.
        self.glance = detector.hasty() if isinstance(detector, _OURS) else detector

    def _candidates(self, detector: Detector, pixels: np.ndarray) -> Sequence[Candidate]:
        detections = detector(pixels)
        self.matching = match_ids(detections.ids, detections.ibug, self.ids, self.points)
        return detections.candidates

    def _problem(self, views: Sequence[Lifted | None]) -> PoseProblem | None:
        seen = [view for view in views if view is not None]
        return PoseProblem(self.points[self.matching.model], seen, self.seed) if seen else None

    def in_photographs(self, photographs: Sequence[tuple[Photo, Camera]]) -> Placement | None:
        views = []
        for photo, camera in photographs:
            if not (candidates := self._candidates(self.detector, photo.pixels)):
                continue
            corners = np.concatenate([each.square.corners() for each in candidates]).clip(
                0, photo.size
            )
            origin, step = corners.min(axis=0), max(np.ptp(corners, axis=0).max(), 1) / SIZE
            moved = [
                dataclasses.replace(c, square=c.square.within(origin, step)) for c in candidates
            ]
            shot = self.studio(camera.cropped(origin, step))  # pyright: ignore[reportArgumentType]
            views.append(lift(shot, moved, self.matching.detector))
        return problem.sample() if (problem := self._problem(views)) else None

    def _rendered(self, camera: Camera) -> Lifted | None:
        shot = self.studio(camera)
        return lift(shot, self._candidates(self.glance, shot.picture), self.matching.detector)

    def in_renders(self) -> Placement | None:
        found = []
        for camera in _around(self.studio.scan.mesh):
            glimpse = self._problem([self._rendered(camera)])
            if glimpse is None or (rough := glimpse.guess).support < _PROMISING:
                continue
            turns = Rotation.from_euler("y", np.c_[list(_YAWS)], degrees=True).as_matrix()
            reach = _CLOSE * rough.scale
            cameras = (looking_at(rough.translation, t @ rough.rotation.T, reach) for t in turns)
            close = self._problem([*map(self._rendered, cameras)])
            if close and (placement := close.sample()).pose.support >= _ENOUGH:
                found.append(placement)
                if placement.pose.support >= _CERTAIN:
                    break
        return max(found, key=lambda each: each.pose.support, default=None)


def _around(mesh: Mesh) -> Iterator[Camera]:
    """The file's own front, then the principal axes in all 24 ways, then between those."""
    points = sample_surface(mesh, 2048).points
    centre, axes = points.mean(axis=0), principal_axes(points).T
    reach = 1.1 * float(np.quantile(np.linalg.norm(points - centre, axis=1), 0.98))
    square = Rotation.create_group("O").as_matrix()
    # A face looks along the shortest axis of a mask or a bust, and seldom along the longest.
    square = square[np.argsort(-np.abs(square[:, 2]) @ [0, 1, 2], kind="stable")]
    aslant = Rotation.from_euler("yx", [45, 35], degrees=True).as_matrix()
    for turn in itertools.chain([np.eye(3)], square @ axes, aslant @ square @ axes):
        yield looking_at(centre, turn, reach)
