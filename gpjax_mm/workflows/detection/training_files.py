"""The job of `gpjax-mm train-detector`: pictures or a model in, a detector file out."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image

from gpjax_mm.detection.boosting import require_lightgbm
from gpjax_mm.detection.examples import Example
from gpjax_mm.detection.forest_detector import ForestDetector
from gpjax_mm.detection.squares import as_image
from gpjax_mm.detection.training import train_detector
from gpjax_mm.errors import InputError, UsageError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.detectors import DETECTOR_SUFFIX, write_detector
from gpjax_mm.io.files import blaming
from gpjax_mm.io.images import IMAGE_SUFFIXES, read_image, read_mask
from gpjax_mm.io.landmarks import read_pixel_landmarks
from gpjax_mm.models import anatomy
from gpjax_mm.workflows.detection.renders import rendered_examples
from gpjax_mm.workflows.inputs import Notify, load_face_model
from gpjax_mm.workflows.paths import (
    expand,
    landmark_files,
    mask_files,
    refuse_overwriting,
    require_writable,
)

_MOST_IDS, _MOST_BACKGROUNDS, _BACKGROUND_SIZE = 12, 300, 1024
_SPAN = 96  # Examples are reduced until their landmarks span less than twice this many pixels.


@dataclasses.dataclass(frozen=True)
class TrainingRequest:
    sources: Sequence[Path]
    output: Path
    target_landmarks: Path | None
    landmarks: Path | None
    ids: Sequence[str] | None
    backgrounds: Path | None
    masks: Path | None
    hair: Path | None
    variants: int
    seed: int


def train_from_files(
    request: TrainingRequest, notify: Notify, progress: Callable[[float], object]
) -> ForestDetector:
    if request.output.suffix.lower() != DETECTOR_SUFFIX:
        raise UsageError(f"{request.output}: a detector's name ends in {DETECTOR_SUFFIX}")
    require_lightgbm()
    sources = expand(request.sources, IMAGE_SUFFIXES)
    scenery = expand([request.backgrounds], IMAGE_SUFFIXES) if request.backgrounds else []
    inputs = [*sources, *scenery, request.landmarks, request.target_landmarks]
    refuse_overwriting(inputs, [request.output])
    require_writable(request.output.parent)
    if all(source.suffix.lower() in IMAGE_SUFFIXES for source in sources):
        known, ids, examples = _of_pictures(request, sources, notify)
    elif len(sources) == 1:
        known, ids, examples = _of_model(request, sources[0], notify)
    else:
        raise UsageError("give pictures, or one model")
    backgrounds = [*map(_background, scenery[:: len(scenery) // _MOST_BACKGROUNDS + 1])]
    options = {"variants": request.variants, "seed": request.seed, "progress": progress}
    detector = _numbered(train_detector(examples, ids, backgrounds, **options), known)
    write_detector(request.output, detector)
    return detector


def _numbered(detector: ForestDetector, known: Landmarks) -> ForestDetector:
    """A face's ids become iBUG numbers from 0, since files and models count them in both ways."""
    numbers = {known.ids[row]: str(number) for number, row in anatomy.ibug_rows(known.ids).items()}
    if not anatomy.understood(known.ids, known.points) or not numbers.keys() >= {*detector.ids}:
        return detector
    return dataclasses.replace(detector, ids=tuple(numbers[n] for n in detector.ids), ibug=True)


def _background(path: Path) -> np.ndarray:
    image = as_image(read_image(path).pixels)
    image.thumbnail((_BACKGROUND_SIZE, _BACKGROUND_SIZE))
    return np.asarray(image)


def _spread(landmarks: Landmarks) -> list[str]:
    """Some that lie far apart, beginning with the most central."""
    points: Float[np.ndarray, "k dim"] = landmarks.points
    rows = [int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmin())]
    while len(rows) < min(len(points), _MOST_IDS):
        rows.append(
            int(np.linalg.norm(points[:, None] - points[rows], axis=2).min(axis=1).argmax())
        )
    return [landmarks.ids[row] for row in sorted(set(rows))]


def _of_model(
    request: TrainingRequest, path: Path, notify: Notify
) -> tuple[Landmarks, Sequence[str], list[Example]]:
    model = load_face_model(path, request.landmarks, notify)
    with blaming(path):
        if (known := model.shape.landmarks) is None:
            raise InputError("the model has no landmarks to detect; give --landmarks")
        ids = request.ids or _spread(known)
        return known, ids, rendered_examples(model, ids, request.variants // 4, request.seed)


def _of_pictures(
    request: TrainingRequest, pictures: Sequence[Path], notify: Notify
) -> tuple[Landmarks, Sequence[str], list[Example]]:
    if request.target_landmarks is None:
        raise UsageError("training on pictures needs their landmarks: give --target-landmarks")
    masks = (mask_files(folder, pictures) for folder in (request.masks, request.hair))
    found = zip(pictures, landmark_files(request.target_landmarks, pictures), *masks, strict=True)
    landmarks, ids, examples = Landmarks((), np.empty((0, 2))), request.ids, []
    for picture, *matches in found:
        if faults := [match for match in matches if isinstance(match, InputError)]:
            raise InputError(f"{picture}: {faults[0]}")
        file, *layers = (match if isinstance(match, Path) else None for match in matches)
        if file is None:
            notify(f"{picture}: {request.target_landmarks} has no landmarks for it; it is left out")
        elif len(examples) < request.variants:
            landmarks = read_pixel_landmarks(file)
            ids, pixels = ids or _spread(landmarks), read_image(picture).pixels
            with blaming(file):
                examples.append(_reduced(pixels, landmarks.select(ids).points[:, :2], layers))
    return landmarks, ids or (), examples


def _reduced(
    pixels: np.ndarray, points: Float[np.ndarray, "k 2"], masks: Sequence[Path | None]
) -> Example:
    """Only the object's surroundings are kept, so that many large pictures fit in memory."""
    image, span = as_image(pixels), np.ptp(points, axis=0).max()
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    if span < 8 or not np.all((middle > 0) & (middle < image.size)):
        raise InputError("the landmarks lie outside the picture, or within a few pixels")
    corners = np.clip([middle - 2 * span, middle + 2 * span], 0, image.size).astype(int)
    step, box = max(int(span / _SPAN), 1), tuple(corners.ravel().tolist())

    def layers() -> Iterator[np.ndarray | None]:
        for path in masks:
            mask = path and Image.fromarray(read_mask(path)).resize(image.size)
            yield mask and np.asarray(mask.reduce(step, box)).clip(0, 1)  # pyright: ignore

    return Example(np.asarray(image.reduce(step, box)), (points - corners[0]) / step, *layers())
