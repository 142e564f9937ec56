"""The job of `gpjax-mm fit`: files in, a folder of results for each target out."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gpjax_mm.errors import UsageError
from gpjax_mm.io.atomic import write_text
from gpjax_mm.io.files import blaming
from gpjax_mm.io.landmarks import write_landmarks
from gpjax_mm.io.meshes import MESH_SUFFIXES, read_mesh, write_mesh
from gpjax_mm.io.posterior import write_posterior
from gpjax_mm.workflows import batch
from gpjax_mm.workflows.folders import REPORT, digest
from gpjax_mm.workflows.inputs import Notify, detected_landmarks, landmarks_on, load_model
from gpjax_mm.workflows.parallel import cores, single_threaded_blas
from gpjax_mm.workflows.paths import expand
from gpjax_mm.workflows.results import Outcome
from gpjax_mm.workflows.surface.fitter import SurfaceFitter
from gpjax_mm.workflows.surface.result import SurfaceFit

_FILES = ("fit.ply", "outliers.ply", "landmarks.json", "posterior.nc", REPORT)
_OPTIONS = ("mirror", "samples", "seed", "partial", "pathology", "detail", "model_error")
_PIECE, _MOST_PIECES = "piece", 32
_POSTERIOR_ATTRIBUTES = ("method", "mirrored", "noise", "centre", "unit_scale")


@dataclasses.dataclass(frozen=True)
class FitRequest:
    model: Path
    targets: Sequence[Path]
    output: Path
    landmarks: Path | None = None
    target_landmarks: Path | None = None
    mirror: bool = False
    samples: int | None = None
    seed: int = 0
    scheduler: str | None = None
    partial: bool = False
    together: bool = False
    pathology: bool = False
    detail: bool = True
    model_error: bool = True
    spans: Sequence[Sequence[str]] = ()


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


def plan(request: FitRequest, notify: Notify) -> list[batch.Job]:
    """One job for each target. Raises before anything is written if the request is unsafe."""
    sources = expand(request.targets, MESH_SUFFIXES)
    pieces = sources[1:] if request.together else []
    if len(pieces) >= _MOST_PIECES:
        raise UsageError(f"--together takes up to {_MOST_PIECES} pieces, not {len(sources)}")
    jobs = batch.plan_jobs(
        sources[: len(sources) - len(pieces)],
        request.output,
        _FILES,
        notify,
        other_inputs=[request.model, request.landmarks, *pieces],
        landmarks=request.target_landmarks,
    )
    others = {f"{_PIECE} {number}": path for number, path in enumerate(pieces, 2)}
    return [dataclasses.replace(job, inputs={**job.inputs, **others}) for job in jobs]


def fit_jobs(
    request: FitRequest,
    jobs: Sequence[batch.Job],
    page: Callable[[str, SurfaceFit], str] | None,
    notify: Notify,
    progress: batch.Progress,
) -> Iterator[Outcome]:
    """Fit the jobs that are not finished yet, and yield every outcome as it is known."""
    with single_threaded_blas():
        model = load_model(request.model, request.landmarks, notify)
    if request.target_landmarks and model.landmarks is None:
        raise UsageError("--target-landmarks needs the reference's landmarks: give --landmarks too")
    options = {name: getattr(request, name) for name in _OPTIONS}
    options["spans"] = [list(ids) for ids in request.spans]
    with blaming(request.model):
        fitter = SurfaceFitter(model, **options)
    settings = options | {
        "report": page is not None,
        "model": digest(request.model),
        "landmarks": request.landmarks and digest(request.landmarks),
        "version": version("gpjax-mm"),
    }
    if request.scheduler:
        from gpjax_mm.workflows.cluster import on_cluster

        place = on_cluster(request.scheduler, functools.partial(_portable_fit, fitter))
    else:
        place = nullcontext((fitter, cores()))

    with place as (compute, threads):

        def work(job: batch.Job) -> Callable[[], dict[str, Any]]:
            others = [path for role, path in job.inputs.items() if role.startswith(_PIECE)]
            target, file = list(map(read_mesh, [job.source, *others])), job.inputs.get("landmarks")
            if file:
                observed = landmarks_on(target[0], file, notify)
            else:
                observed = detected_landmarks(model, job.source, target[0], request.seed, notify)
            local = () if request.scheduler else (lambda share: progress(job, share),)
            fit = compute(target, observed, *local)

            def write() -> dict[str, Any]:
                save_fit(job.folder, fit)
                if page is not None:
                    write_text(job.folder / REPORT, page(job.folder.name, fit))
                return fit.summary

            return write

        yield from batch.run_jobs(jobs, work, settings, _FILES, threads)


def _portable_fit(fitter: SurfaceFitter, *arguments: Any) -> SurfaceFit:
    return dataclasses.replace(fitter(*arguments), shapes=None)
