"""The job of `gpjax-mm fit`: files in, a folder of results for each target out."""

import dataclasses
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
from gpjax_mm.workflows.fit_surface import SurfaceFitter
from gpjax_mm.workflows.folders import REPORT, digest
from gpjax_mm.workflows.inputs import Notify, landmarks_on, load_model
from gpjax_mm.workflows.parallel import cores, single_threaded_blas
from gpjax_mm.workflows.paths import expand
from gpjax_mm.workflows.results import Outcome, SurfaceFit

_FILES = ("fit.ply", "landmarks.json", "posterior.nc", REPORT)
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


def save_fit(folder: str | Path, fit: SurfaceFit) -> None:
    """Write fit.ply, posterior.nc and, if the model has landmarks, landmarks.json."""
    folder = Path(folder)
    write_mesh(folder / "fit.ply", fit.mesh, sd=fit.sd)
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
    return batch.plan_jobs(
        expand(request.targets, MESH_SUFFIXES),
        request.output,
        _FILES,
        notify,
        other_inputs=[request.model, request.landmarks],
        landmarks=request.target_landmarks,
    )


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
    options = {"mirror": request.mirror, "samples": request.samples, "seed": request.seed}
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

        place = on_cluster(request.scheduler, fitter)
    else:
        place = nullcontext((fitter, cores()))

    with place as (compute, threads):

        def work(job: batch.Job) -> Callable[[], dict[str, Any]]:
            target, file = read_mesh(job.source), job.inputs.get("landmarks")
            observed = file and landmarks_on(target, file, notify)
            local = () if request.scheduler else (lambda share: progress(job, share),)
            fit = compute(target, observed, *local)

            def write() -> dict[str, Any]:
                save_fit(job.folder, fit)
                if page is not None:
                    write_text(job.folder / REPORT, page(job.folder.name, fit))
                return fit.summary

            return write

        yield from batch.run_jobs(jobs, work, settings, _FILES, threads)
