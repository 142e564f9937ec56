"""The job of `gpjax-mm fit`: files in, a folder of results for each target out."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from gpjax_mm.errors import InputError, UsageError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import blaming
from gpjax_mm.io.landmarks import write_landmarks
from gpjax_mm.io.meshes import MESH_SUFFIXES, read_mesh, write_mesh
from gpjax_mm.io.posterior import write_posterior
from gpjax_mm.models.anatomy import understood
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.inputs import Notify, landmarks_on, load_model
from gpjax_mm.workflows.jobs import Advance, Batch, Job, Work
from gpjax_mm.workflows.parallel import cores, single_threaded_blas
from gpjax_mm.workflows.paths import expand
from gpjax_mm.workflows.surface.fitter import SurfaceFitter
from gpjax_mm.workflows.surface.result import SurfaceFit

_FILES = ("fit.ply", "outliers.ply", "landmarks.json", "posterior.nc")
_OPTIONS = ("mirror", "samples", "seed", "partial", "pathology", "detail", "model_error", "spans")
_PIECE, _MOST_PIECES = "piece", 32
_POSTERIOR_ATTRIBUTES = ("method", "mirrored", "noise", "centre", "unit_scale")


@dataclasses.dataclass(frozen=True)
class FitRequest:
    model: Path
    targets: Sequence[Path]
    output: Path
    landmarks: Path | None
    target_landmarks: Path | None
    mirror: bool
    samples: int | None
    seed: int
    scheduler: str | None
    partial: bool
    together: bool
    pathology: bool
    detail: bool
    model_error: bool
    spans: list[list[str]]


def save_fit(folder: str | Path, fit: SurfaceFit) -> None:
    """Write fit.ply, posterior.nc and, if the model has landmarks, landmarks.json.

    A partial fit adds outliers.ply, with each vertex's `outlier` probability.
    """
    folder = Path(folder)
    write_mesh(folder / "fit.ply", fit.mesh, sd=fit.sd, **fit.fields)
    if fit.summary["partial"]:
        write_mesh(folder / "outliers.ply", fit.target, outlier=fit.target_outlier)
    if fit.landmarks is not None:
        write_landmarks(folder / "landmarks.json", fit.landmarks)
    write_posterior(
        folder / "posterior.nc",
        fit.draws.blocks,
        log_density=fit.draws.log_density,
        attributes={name: fit.summary[name] for name in _POSTERIOR_ATTRIBUTES},
    )


def surface_batch(request: FitRequest, notify: Notify) -> Batch:
    targets = expand(request.targets, MESH_SUFFIXES)
    if request.together and len(targets) > _MOST_PIECES:
        raise UsageError(f"--together takes up to {_MOST_PIECES} pieces, not {len(targets)}")
    targets, pieces = (targets[:1], targets[1:]) if request.together else (targets, [])
    options = {name: getattr(request, name) for name in _OPTIONS}
    return Batch(
        targets=targets,
        output=request.output,
        landmarks=request.target_landmarks,
        inputs={f"{_PIECE} {number}": [path] for number, path in enumerate(pieces, 2)},
        settings=options | {"model": request.model, "landmarks": request.landmarks},
        prepared=lambda _: _prepared(request, options, notify),
        save=save_fit,
        files=_FILES,
    )


@contextmanager
def _prepared(
    request: FitRequest, options: dict[str, Any], notify: Notify
) -> Iterator[tuple[Work, int]]:
    with single_threaded_blas():
        model = load_model(request.model, request.landmarks, notify)
    if request.target_landmarks and model.landmarks is None:
        raise UsageError("--target-landmarks needs the reference's landmarks: give --landmarks too")
    with blaming(request.model):
        fitter = SurfaceFitter(model, **options)
    if request.scheduler:
        from gpjax_mm.workflows.cluster import on_cluster

        place = on_cluster(request.scheduler, functools.partial(_portable_fit, fitter))
    else:
        place = nullcontext((fitter, cores()))

    with place as (compute, threads):

        def work(job: Job, advance: Advance) -> dict[str, SurfaceFit]:
            others = [path for role, path in job.inputs.items() if role.startswith(_PIECE)]
            target, file = list(map(read_mesh, [job.source, *others])), job.inputs.get("landmarks")
            if file:
                observed = landmarks_on(target[0], file, notify)
            else:
                observed = _detected_landmarks(model, job.source, target[0], request.seed, notify)
            local = () if request.scheduler else (advance,)
            return {"": compute(target, observed, *local)}

        yield work, threads


def _detected_landmarks(
    model: LowRankGP, path: Path, mesh: Mesh, seed: int, notify: Notify
) -> Landmarks | None:
    """Those of a face that is seen in a scan's colours, if the model is one of faces."""
    if model.landmarks is None or not understood(model.landmarks.ids, model.landmarks.points):
        return None
    # Imported here so that a bone's fit does not wait for them.
    from gpjax_mm.io.scans import read_scan
    from gpjax_mm.workflows.detection.scans import align_scan

    try:
        scan = read_scan(path, mesh)
        found = align_scan(model, scan, seed=seed) if scan.is_coloured else None
    except InputError as error:
        notify(f"{path}: it is placed by its shape alone, since {error}")
        return None
    return found and found.landmarks


def _portable_fit(fitter: SurfaceFitter, *arguments: Any) -> SurfaceFit:
    return dataclasses.replace(fitter(*arguments), shapes=None)
