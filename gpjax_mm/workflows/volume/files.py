"""The job of `gpjax-mm register`: files in, a folder of results for each moving image out."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gpjax_mm.errors import UsageError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Space
from gpjax_mm.geometry.volume import Volume
from gpjax_mm.io.atomic import write_text
from gpjax_mm.io.files import blaming
from gpjax_mm.io.landmarks import write_landmarks
from gpjax_mm.io.posterior import write_posterior
from gpjax_mm.io.tables import write_csv
from gpjax_mm.io.volumes import read_header, read_labels, read_volume, write_volume, write_warp
from gpjax_mm.models.memory import require_memory
from gpjax_mm.workflows import batch
from gpjax_mm.workflows.folders import REPORT, digest
from gpjax_mm.workflows.inputs import Notify
from gpjax_mm.workflows.results import Outcome
from gpjax_mm.workflows.volume import points
from gpjax_mm.workflows.volume.problem import Similarity
from gpjax_mm.workflows.volume.registration import register
from gpjax_mm.workflows.volume.result import VolumeResult, finish
from gpjax_mm.workflows.volume.scan import prepare
from gpjax_mm.workflows.volume.uncertainty import uncertainty

WARPED, LABELS, PROBABILITY = "warped.nii.gz", "labels.nii.gz", "label_probability.nii.gz"
_DISPLACEMENT, _SD, _VOLUMES = "displacement.nii.gz", "sd.nii.gz", "label_volumes.csv"
_LANDMARKS, _POSTERIOR = "landmarks.json", "posterior.nc"
_FILES = (WARPED, LABELS, PROBABILITY, _DISPLACEMENT, _SD, _VOLUMES, _LANDMARKS, _POSTERIOR, REPORT)
_BYTES_A_VOXEL = 200


@dataclasses.dataclass(frozen=True)
class RegisterRequest:
    """`labels` and `moving_mask` hold one file for each moving image, or none."""

    fixed: Path
    moving: Sequence[Path]
    output: Path
    labels: Sequence[Path] = ()
    fixed_mask: Path | None = None
    moving_mask: Sequence[Path] = ()
    landmarks: Path | None = None
    target_landmarks: Path | None = None
    space: Space | None = None
    similarity: Similarity | None = None
    quick: bool = False
    samples: int = 0
    seed: int = 0


def plan(request: RegisterRequest, notify: Notify) -> list[batch.Job]:
    """One job for each moving image. Raises before anything is written if the request is unsafe."""
    own = {"labels": request.labels, "moving-mask": request.moving_mask}
    for option, files in own.items():
        if len(files) not in (0, len(request.moving)):
            raise UsageError(f"give --{option} once for each moving image, in the same order")
    if len({path.resolve() for path in request.moving}) < len(request.moving):
        raise UsageError("a moving image is named twice")
    if request.target_landmarks and not request.landmarks:
        raise UsageError("--target-landmarks needs the fixed image's: give --landmarks too")
    shared = [request.fixed, request.fixed_mask, request.landmarks]
    jobs = batch.plan_jobs(
        request.moving,
        request.output,
        _FILES,
        notify,
        other_inputs=[*shared, *request.labels, *request.moving_mask],
        landmarks=request.target_landmarks,
    )
    return [
        dataclasses.replace(job, inputs={**job.inputs, **{k: v[row] for k, v in own.items() if v}})
        for row, job in enumerate(jobs)
    ]


def register_jobs(
    request: RegisterRequest,
    jobs: Sequence[batch.Job],
    page: Callable[[str, VolumeResult], str] | None,
    notify: Notify,
    progress: batch.Progress,
) -> Iterator[Outcome]:
    """Register the jobs that are not finished yet, and yield every outcome as it is known."""
    fixed = read_image(request.fixed, notify)
    fixed_mask = _annotation(request.fixed_mask, read_volume, fixed, "a mask")
    with blaming(request.fixed):
        require_memory(_BYTES_A_VOXEL * fixed.values.size, "this image", "crop or downsample it")
        prepare(fixed, fixed_mask, "fixed")  # Its faults are not those of a moving image.
    known, space = _landmarks(request.landmarks, request.space, fixed)
    options = {"similarity": request.similarity, "quick": request.quick}
    files = {name: getattr(request, name) for name in ("fixed", "fixed_mask", "landmarks")}
    settings = options | {name: path and digest(path) for name, path in files.items()}
    settings |= {"samples": request.samples, "seed": request.seed, "space": request.space}
    settings |= {"report": page is not None, "version": version("gpjax-mm")}

    def work(job: batch.Job) -> Callable[[], dict[str, Any]]:
        began, moving = time.perf_counter(), read_image(job.source, notify)
        labels = _annotation(job.inputs.get("labels"), read_labels, moving, "labels")
        observed, _ = _landmarks(job.inputs.get("landmarks"), request.space, moving)
        registration = register(
            fixed,
            moving,
            fixed_mask=fixed_mask,
            moving_mask=_annotation(job.inputs.get("moving-mask"), read_volume, moving, "a mask"),
            landmarks=known and observed and (known, observed),
            **options,
        )
        share = 0.05 if request.samples else 0.6
        progress(job, share)
        spread = uncertainty(
            registration,
            request.samples,
            seed=request.seed,
            progress=lambda step: progress(job, (1 - share) * step),
        )
        result = finish(spread, moving, labels, known, began)

        def write() -> dict[str, Any]:
            _save(job.folder, result, space)
            if page is not None:
                write_text(job.folder / REPORT, page(job.folder.name, result))
            return result.summary

        return write

    yield from batch.run_jobs(jobs, work, settings, _FILES, threads=1)


def read_image(path: Path, notify: Notify) -> Volume:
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


def _landmarks(
    path: Path | None, assumed: Space | None, image: Volume
) -> tuple[Landmarks | None, Space]:
    """In RAS, and the system of their file."""
    if path is None:
        return None, "RAS"
    stored = points.read_placed(path, assumed)
    landmarks = points.landmarks_in("RAS", stored)
    points.require_within(path, image.grid, landmarks.points)
    return landmarks, stored.space or "RAS"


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
