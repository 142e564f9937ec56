"""Many targets into one folder: each on its own, and resumable."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpjax_mm.errors import InputError, UsageError
from gpjax_mm.io.landmarks import LANDMARK_SUFFIXES
from gpjax_mm.io.tables import write_csv, write_json
from gpjax_mm.workflows.folders import (
    INDEX,
    SUMMARY,
    TABLE,
    claim,
    digest,
    folders_for,
    owner,
    replacing,
    stage_of,
    stored_record,
)
from gpjax_mm.workflows.paths import expand, refuse_overwriting, stem_of
from gpjax_mm.workflows.results import Outcome

FORMAT_VERSION = 1
_PROVENANCE = ("format_version", "source", "inputs", "settings", "files")


@dataclass(frozen=True)
class Job:
    """One target. `inputs` are its files by role, with the target's own under "target".

    `fault` is a reason, known beforehand, why it cannot run.
    """

    inputs: Mapping[str, Path]
    folder: Path
    fault: str | None = None

    @property
    def source(self) -> Path:
        return self.inputs["target"]


Progress = Callable[[Job, float], None]


def plan_jobs(
    sources: Sequence[Path],
    output: Path,
    files: Sequence[str],
    notify: Callable[[str], None],
    *,
    other_inputs: Sequence[Path | None] = (),
    landmarks: Path | None = None,
) -> list[Job]:
    """One job for each source, with its file of `landmarks` (a file, or a folder by stem).

    Raises before anything is written if a result would replace an input.
    """
    matches = landmark_files(landmarks, sources)
    folders, jobs = folders_for(sources, output, files), []
    stems = Counter(stem_of(source).casefold() for source in sources)
    for source, found, folder in zip(sources, matches, folders, strict=True):
        if folder.name != stem_of(source):
            notify(f"{source}: its name is taken, so its results go to {folder}")
        if landmarks and not found:
            notify(f"{source}: {landmarks} has no landmarks for it")
        fault = None
        if len(found) > 1:
            fault = f"both {found[0]} and {found[1]} match it; keep one"
        elif found and stems[stem_of(source).casefold()] > 1:
            fault = f"{found[0]} matches several targets with this stem; fit them separately"
        roles = {"target": source} | ({"landmarks": found[0]} if found else {})
        jobs.append(Job(roles, folder, fault))
    inputs = [*other_inputs, *(path for job in jobs for path in job.inputs.values())]
    outputs = [folder / file for folder in folders for file in (*files, SUMMARY)]
    refuse_overwriting(inputs, [*outputs, output / TABLE, output / INDEX])
    require_writable(output)
    return jobs


def landmark_files(given: Path | None, sources: Sequence[Path]) -> list[list[Path]]:
    """The files that match each target."""
    if given is None:
        return [[] for _ in sources]
    if not given.is_dir():
        if len(sources) > 1:
            raise UsageError(f"{given}: several targets need a folder of landmark files, one each")
        return [[given]]
    by_stem: dict[str, list[Path]] = {}
    for file in expand([given], {Path(f"_{suffix}").suffix for suffix in LANDMARK_SUFFIXES}):
        by_stem.setdefault(file.stem.casefold().removesuffix(".mrk"), []).append(file)
    matches = [by_stem.get(stem_of(source).casefold(), []) for source in sources]
    if not any(matches):
        raise InputError(f"{given}: no landmark file has the stem of a target")
    return matches


def require_writable(output: Path) -> None:
    """Found now, and not after hours of fitting."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise InputError(f"{output}: cannot write to this folder: {error.strerror}") from error


def run_jobs(
    jobs: Sequence[Job],
    work: Callable[[Job], Callable[[], dict[str, Any]]],
    settings: Mapping[str, Any],
    files: Sequence[str],
    threads: int,
) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. A fault in one job leaves the others alone.

    `work` computes a result and returns a function that writes it, as some of `files`, and gives
    its summary. The folder of its job is a stage, so that a failed write spares an earlier result.
    """

    def finish(job: Job) -> Outcome:
        if job.fault:
            raise InputError(job.fault)
        folder, inputs = job.folder, {role: digest(path) for role, path in job.inputs.items()}
        stamp = {"format_version": FORMAT_VERSION, "inputs": inputs, "settings": settings}
        stored = stored_record(folder / SUMMARY)
        is_done = stored == stored | stamp and stored.get("files") == _sizes(folder, files)
        write = None if is_done else work(replace(job, folder=stage_of(folder)))
        claim(folder, job.source, inputs["target"])
        if write is None:
            return Outcome(folder.name, str(job.source), _figures(stored), kept=True)
        with replacing(folder, files) as stage:
            summary = write()
            origin = {"source": str(job.source.resolve()), "files": _sizes(stage, files)}
            write_json(stage / SUMMARY, summary | origin | stamp)
        return Outcome(folder.name, str(job.source), summary)

    def run(job: Job) -> Outcome:
        try:
            return finish(job)
        except InputError as error:
            cause = str(error)
        except OSError as error:
            cause = f"cannot write {job.folder}: {error.strerror or error}"
        except Exception as error:  # Such as running out of memory; the next target may fit.
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        is_named = any(cause.startswith(str(path)) for path in job.inputs.values())
        message = cause if is_named else f"{job.source}: {cause}"
        return Outcome(job.folder.name, str(job.source), error=message)

    pool = ThreadPoolExecutor(threads)
    try:
        yield from (done.result() for done in as_completed([pool.submit(run, job) for job in jobs]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def with_earlier(output: Path, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """These outcomes, and then those of the other targets that are finished in the folder."""
    names, result = {outcome.name for outcome in outcomes}, list(outcomes)
    for folder in sorted(output.iterdir()):
        if folder.name not in names and (source := owner(folder).get("source")):
            stored = stored_record(folder / SUMMARY)
            if stored.get("format_version") == FORMAT_VERSION:
                result.append(Outcome(folder.name, source, _figures(stored), kept=True))
    return result


def write_table(output: Path, outcomes: Sequence[Outcome]) -> None:
    def row(outcome: Outcome) -> dict[str, Any]:
        figures = outcome.summary or {"verdict": "failed"}
        return {"name": outcome.name, "source": outcome.source, **figures, "error": outcome.error}

    write_csv(output / TABLE, [row(outcome) for outcome in outcomes])


def _sizes(folder: Path, files: Sequence[str]) -> dict[str, int]:
    return {file: (folder / file).stat().st_size for file in files if (folder / file).is_file()}


def _figures(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if key not in _PROVENANCE}
