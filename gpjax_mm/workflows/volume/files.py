"""The job of `gpjax-mm register`: files in, a folder of results for each moving image out."""

import dataclasses
import functools
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from gpjax_mm.errors import UsageError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Space
from gpjax_mm.geometry.volume import Volume
from gpjax_mm.io.files import blaming
from gpjax_mm.io.landmarks import write_landmarks
from gpjax_mm.io.posterior import write_posterior
from gpjax_mm.io.tables import write_csv
from gpjax_mm.io.volumes import read_header, read_labels, read_volume, write_volume, write_warp
from gpjax_mm.models.memory import require_memory
from gpjax_mm.workflows.inputs import Notify
from gpjax_mm.workflows.jobs import Advance, Batch, Job, Work
from gpjax_mm.workflows.volume import points
from gpjax_mm.workflows.volume.problem import Similarity
from gpjax_mm.workflows.volume.registration import register
from gpjax_mm.workflows.volume.result import VolumeResult, finish
from gpjax_mm.workflows.volume.scan import prepare
from gpjax_mm.workflows.volume.uncertainty import uncertainty

WARPED, LABELS, PROBABILITY = "warped.nii.gz", "labels.nii.gz", "label_probability.nii.gz"
_DISPLACEMENT, _SD, _VOLUMES = "displacement.nii.gz", "sd.nii.gz", "label_volumes.csv"
_LANDMARKS, _POSTERIOR = "landmarks.json", "posterior.nc"
_FILES = (WARPED, LABELS, PROBABILITY, _DISPLACEMENT, _SD, _VOLUMES, _LANDMARKS, _POSTERIOR)
_SHARED = ("fixed", "fixed_mask", "landmarks", "space", "similarity", "quick", "samples", "seed")
_BYTES_A_VOXEL = 200


@dataclasses.dataclass(frozen=True)
class RegisterRequest:
    """`labels` and `moving_mask` hold one file for each moving image, or none."""

    fixed: Path
    moving: Sequence[Path]
    output: Path
    labels: Sequence[Path]
    fixed_mask: Path | None
    moving_mask: Sequence[Path]
    landmarks: Path | None
    target_landmarks: Path | None
    space: Space | None
    similarity: Similarity | None
    quick: bool
    samples: int
    seed: int


def volume_batch(request: RegisterRequest, notify: Notify) -> Batch:
    own = {"labels": request.labels, "moving-mask": request.moving_mask}
    for option, files in own.items():
        if len(files) not in (0, len(request.moving)):
            raise UsageError(f"give --{option} once for each moving image, in the same order")
    if len({path.resolve() for path in request.moving}) < len(request.moving):
        raise UsageError("a moving image is named twice")
    if request.target_landmarks and not request.landmarks:
        raise UsageError("--target-landmarks needs the fixed image's: give --landmarks too")
    marks = request.landmarks and points.read_placed(request.landmarks, request.space)
    return Batch(
        targets=request.moving,
        output=request.output,
        landmarks=request.target_landmarks,
        inputs={role: files for role, files in own.items() if files},
        settings={name: getattr(request, name) for name in _SHARED},
        prepared=lambda _: nullcontext((_prepared(request, notify), 1)),
        save=functools.partial(_save, space=(marks and marks.space) or "RAS"),
        files=_FILES,
    )


def _prepared(request: RegisterRequest, notify: Notify) -> Work:
    fixed = _image(request.fixed, notify)
    fixed_mask = _annotation(request.fixed_mask, read_volume, fixed, "a mask")
    with blaming(request.fixed):
        require_memory(_BYTES_A_VOXEL * fixed.values.size, "this image", "crop or downsample it")
        prepare(fixed, fixed_mask, "fixed")  # Its faults are not those of a moving image.
    known = _landmarks(request.landmarks, request.space, fixed)

    def work(job: Job, advance: Advance) -> dict[str, VolumeResult]:
        began, moving = time.perf_counter(), _image(job.source, notify)
        labels = _annotation(job.inputs.get("labels"), read_labels, moving, "labels")
        observed = _landmarks(job.inputs.get("landmarks"), request.space, moving)
        registration = register(
            fixed,
            moving,
            fixed_mask=fixed_mask,
            moving_mask=_annotation(job.inputs.get("moving-mask"), read_volume, moving, "a mask"),
            landmarks=known and observed and (known, observed),
            similarity=request.similarity,
            quick=request.quick,
        )
        share = 0.05 if request.samples else 0.6
        advance(share)
        spread = uncertainty(
            registration,
            request.samples,
            seed=request.seed,
            progress=lambda step: advance((1 - share) * step),
        )
        return {"": finish(spread, moving, labels, known, began)}

    return work


def _image(path: Path, notify: Notify) -> Volume:
    for note in read_header(path).notes:
        notify(f"{path}: {note}")
    return read_volume(path)


def _annotation(
    path: Path | None, read: Callable[[Path], Volume], image: Volume, what: str
) -> Volume | None:
    if path is None:
        return None
    volume = read(path)
    with blaming(path):
        return volume.on_grid_of(image, what)


def _landmarks(path: Path | None, assumed: Space | None, image: Volume) -> Landmarks | None:
    """In RAS."""
    if path is None:
        return None
    landmarks = points.landmarks_in("RAS", points.read_placed(path, assumed))
    points.require_within(path, image.grid, landmarks.points)
    return landmarks


def _save(folder: Path, result: VolumeResult, space: Space) -> None:
    write_volume(folder / WARPED, result.warped)
    write_warp(folder / _DISPLACEMENT, result.registration.warp)
    write_volume(folder / _SD, result.sd)
    draws = result.uncertainty.draws
    write_posterior(
        folder / _POSTERIOR,
        draws.blocks,
        log_density=draws.log_density,
        attributes={"method": draws.method},
    )
    if result.transfer is not None:
        write_volume(folder / LABELS, result.transfer.labels)
        write_volume(folder / PROBABILITY, result.transfer.confidence)
        write_csv(folder / _VOLUMES, result.transfer.volumes)
    if result.landmarks is not None:
        write_landmarks(folder / _LANDMARKS, points.landmarks_in(space, result.landmarks))
