"""Faces by MediaPipe's networks: BlazeFace proposes, and Face Mesh checks and places landmarks."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Real
from PIL import Image
from scipy.special import expit

from gpjax_mm.detection.candidates import MOST_CANDIDATES, Candidate, Detections
from gpjax_mm.detection.forest_detector import ForestDetector
from gpjax_mm.detection.network import Network
from gpjax_mm.detection.squares import Square, as_complex, as_image, distinct

# By iBUG number: the mesh's vertex, that of the mirror image, and the sd in eye distances.
_POINTS = {
    8: (152, 152, 0.04), 19: (105, 334, 0.05), 24: (334, 105, 0.05), 27: (168, 168, 0.04),
    30: (4, 4, 0.03), 33: (2, 2, 0.02), 36: (33, 263, 0.015), 38: (158, 385, 0.02),
    39: (133, 362, 0.015), 40: (153, 380, 0.02), 42: (362, 133, 0.015), 43: (385, 158, 0.02),
    45: (263, 33, 0.015), 47: (380, 153, 0.02), 48: (61, 291, 0.015), 51: (0, 0, 0.015),
    54: (291, 61, 0.015), 57: (17, 17, 0.02), 62: (13, 13, 0.02), 66: (14, 14, 0.02),
}  # fmt: skip
VERTICES, _MIRRORED, _SDS = map(np.array, zip(*_POINTS.values(), strict=True))
_EYES = [33, 263]
_CROP, _STRIDE, _MULTIPLE, _MARGIN = 192, 4, 32, 1.5
_EYE_SHARE = 0.4  # Of the side of a crop.
_CROP_GROWTH = 1.1  # From a candidate's square to a crop.
_LEAST_PROPOSED, _LEAST_CHECKED, _SURE = 0.25, 0.1, 0.6
# Lengths of the picture's longer side, and quarter turns. A later look needs all earlier to fail.
_LOOKS = (((128, 0), (384, 0)), ((192, 1), (192, 3), (192, 2)), ((768, 0),))


@dataclass(frozen=True)
class NetworkDetector:
    """`forests` add the maps of hair and occluders. `looks` are as `_LOOKS`."""

    boxes: Network
    mesh: Network
    forests: ForestDetector
    looks: tuple[tuple[tuple[int, int], ...], ...] = _LOOKS
    ids = tuple(map(str, _POINTS))
    ibug = True

    def __call__(self, pixels: Real[np.ndarray, "height width 3"]) -> Detections:
        image, found = as_image(pixels), []
        for look in self.looks:
            proposed = [each for how in look for each in self._propose(image, *how)]
            proposed.sort(key=lambda each: -each[1])
            rows = distinct([square for square, _ in proposed], MOST_CANDIDATES, apart=0.2)
            found += filter(None, (self._check(image, *proposed[row]) for row in rows))
            if any(candidate.probability > _SURE for candidate in found):
                break
        found.sort(key=lambda candidate: -candidate.probability)
        rows = distinct([candidate.square for candidate in found], MOST_CANDIDATES, apart=0.15)
        kept = (found[row] for row in rows)
        covered = [replace(each, **self.forests.cover_maps(image, each.square)) for each in kept]
        return Detections(self.ids, covered, ibug=True)

    def hasty(self) -> "NetworkDetector":
        """For large and upright faces, with no maps of what covers them."""
        return replace(self, forests=replace(self.forests, cover={}), looks=(((128, 0),),))

    def again(self, image: Image.Image, square: Square) -> Candidate | None:
        """The face in another version of the picture, from the square of its earlier candidate."""
        return self._check(image, square.grown(_CROP_GROWTH), 1.0)

    def _propose(self, image: Image.Image, length: int, turns: int) -> list[tuple[Square, float]]:
        zoom = length / max(image.size)
        size = np.maximum(np.rint(zoom * np.array(image.size)), 1).astype(int)
        small = image.resize(tuple(size.tolist()), Image.Resampling.BILINEAR, reducing_gap=2)
        # A border lets a face that fills the picture be seen whole.
        framed = -(-(size + _MULTIPLE) // _MULTIPLE) * _MULTIPLE
        corner = (size - framed) // 2
        picture = np.asarray(small.crop(tuple(np.r_[corner, corner + framed].tolist())), np.float32)
        boxes, odds = self.boxes(np.ascontiguousarray(np.rot90(picture, turns)) / 127.5 - 1)
        rows, columns = np.nonzero(expit(odds[..., 0]) > _LEAST_PROPOSED)
        centres, sizes, right, left_eye = as_complex(boxes[rows, columns, :8].reshape(-1, 4, 2)).T
        anchors = columns + 1j * rows - complex(*np.subtract(odds.shape[1::-1], 1)) / 2
        centres = (centres + _STRIDE * anchors) * 1j**turns + complex(*(corner + framed / 2))
        x, y = centres.real * image.width / size[0], centres.imag * image.height / size[1]
        angles = np.angle((left_eye - right) * 1j**turns)
        squares = np.stack([x, y, _MARGIN * sizes.real / zoom, angles], axis=1).tolist()
        scores = expit(odds[rows, columns, 0]).tolist()
        return [(Square(*s), score) for s, score in zip(squares, scores, strict=True) if s[2] > 0]

    def vertices(
        self, image: Image.Image, square: Square, *, mirrored: bool = False
    ) -> tuple[Float[np.ndarray, "468 2"], float]:
        crop = np.asarray(square.cut(image, _CROP), np.float32) / 255
        points, odds = self.mesh(crop[:, ::-1] if mirrored else crop)
        places = points.reshape(-1, 3)[:, :2].astype(float) / _CROP
        return square.pixels(places * [-1, 1] + [1, 0] if mirrored else places), odds.item()

    def _check(self, image: Image.Image, square: Square, score: float) -> Candidate | None:
        """The mesh is found again in its own square, and in the mirror image of that."""
        rough, odds = self.vertices(image, square)
        if expit(odds) < _LEAST_CHECKED * (score < _SURE):
            return None
        square = square._replace(angle=float(np.angle(np.diff(as_complex(rough[_EYES]))[0])))
        places = square.places(rough)
        x, y = square.pixels((places.min(axis=0) + places.max(axis=0)) / 2).tolist()
        square = Square(x, y, _MARGIN * square.side * np.ptp(places, axis=0).max(), square.angle)
        (plain, first), (flipped, second) = (
            self.vertices(image, square, mirrored=mirrored) for mirrored in (False, True)
        )
        if (checked := expit((first + second) / 2)) < _LEAST_CHECKED:
            return None
        points, gaps = (
            (plain[VERTICES] + flipped[_MIRRORED]) / 2,
            plain[VERTICES] - flipped[_MIRRORED],
        )
        sd = np.hypot(_SDS * _EYE_SHARE * square.side, np.linalg.norm(gaps, axis=1) / 2)
        known = points[[self.ids.index(name) for name in self.forests.ids]]
        frame = Square.matching(self.forests.layout, known)
        return Candidate.from_points(points, sd, float(score * checked), frame)
