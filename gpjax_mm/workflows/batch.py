"""Running the jobs of a batch: each on its own, and resumable."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpjax_mm.errors import InputError
from gpjax_mm.io.atomic import write_text
from gpjax_mm.io.tables import write_json
from gpjax_mm.workflows.compilation import preloading
from gpjax_mm.workflows.folders import (
    REPORT,
    SUMMARY,
    claim,
    digest,
    owner,
    replacing,
    results_in,
    stored_record,
)
from gpjax_mm.workflows.jobs import Batch, Job, Work
from gpjax_mm.workflows.parallel import thread_pool
from gpjax_mm.workflows.results import Outcome

FORMAT_VERSION = 1
_PROVENANCE = ("format_version", "source", "inputs", "settings", "files")

Page = Callable[[str, Any], str]  # The report on a result of that name.
Progress = Callable[[Job, float], None]


def run_jobs(
    batch: Batch, jobs: Sequence[Job], page: Page | None, progress: Progress
) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. A fault in one job leaves the others alone.

    If all are finished already, nothing is prepared.
    """
    runner, waiting = _Runner(batch, page, progress), deque(jobs)
    with suppress(InputError, OSError):  # The job will meet it again, and report it.
        while waiting and (outcome := runner.kept(waiting[0], runner.stamp(waiting[0]))):
            waiting.popleft()
            yield outcome
    if not waiting:
        return
    with preloading("+".join(batch.files)), batch.prepared(waiting) as (work, threads):
        pool = ThreadPoolExecutor(threads)
        try:
            running = [pool.submit(runner.run, work, job) for job in waiting]
            yield from (done.result() for done in as_completed(running))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class _Runner:
    batch: Batch
    page: Page | None
    progress: Progress

    def stamp(self, job: Job) -> dict[str, Any]:
        """All that a result depends on."""
        if job.fault:
            raise job.fault
        return {
            "format_version": FORMAT_VERSION,
            "inputs": {role: digest(path) for role, path in job.inputs.items()},
            "settings": {**job.settings, "report": self.page is not None},
        }

    def kept(self, job: Job, stamp: dict[str, Any]) -> Outcome | None:
        stored = stored_record(job.folder / SUMMARY)
        listed, present = stored.get("files"), self._sizes(job.folder).items()
        if stored != stored | stamp or not (isinstance(listed, dict) and listed.items() <= present):
            return None
        claim(job.folder, job.source, stamp["inputs"]["target"])
        return Outcome(job.folder.name, str(job.source), _figures(stored), kept=True)

    def run(self, work: Work, job: Job) -> Outcome:
        try:
            stamp = self.stamp(job)
            advance = functools.partial(self.progress, job)
            return self.kept(job, stamp) or self._write(job, stamp, work(job, advance))
        except InputError as error:
            cause = str(error)
        except OSError as error:
            cause = f"cannot write {job.folder}: {error.strerror or error}"
        except Exception as error:  # Such as running out of memory; the next target may fit.
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        is_named = any(cause.startswith(str(path)) for path in job.inputs.values())
        message = cause if is_named else f"{job.source}: {cause}"
        return Outcome(job.folder.name, str(job.source), error=message)

    def _write(self, job: Job, stamp: dict[str, Any], results: Mapping[str, Any]) -> Outcome:
        claim(job.folder, job.source, stamp["inputs"]["target"])
        with replacing(job.folder, self.batch.files) as stage, thread_pool(1) as writer:
            for part, result in results.items():
                saved = writer.submit(self.batch.save, stage / part, result)
                if self.page is not None:
                    title = Path(job.folder.name, part).as_posix()
                    write_text(stage / part / REPORT, self.page(title, result))
                saved.result()
                if part:
                    own = result.summary | {"format_version": FORMAT_VERSION}
                    write_json(stage / part / SUMMARY, own)
            summary = _with_all_doubts(results)
            origin = {"source": str(job.source.resolve()), "files": self._sizes(stage)}
            write_json(stage / SUMMARY, summary | origin | stamp)
        return Outcome(job.folder.name, str(job.source), summary)

    def _sizes(self, folder: Path) -> dict[str, int]:
        files = (file for file in results_in(folder, self.batch.files) if file != SUMMARY)
        return {file: (folder / file).stat().st_size for file in files if (folder / file).is_file()}


def _with_all_doubts(results: Mapping[str, Any]) -> dict[str, Any]:
    main, further = results[""].summary, {p: r.summary for p, r in results.items() if p}
    doubts = [f"{part}: {doubt}" for part, own in further.items() for doubt in own["warnings"]]
    if not doubts:
        return main
    return main | {"verdict": "doubtful", "warnings": main["warnings"] + doubts}


def with_earlier(output: Path, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """These outcomes, and then those of the other targets that are finished in the folder."""
    names, result = {outcome.name for outcome in outcomes}, list(outcomes)
    for folder in sorted(output.iterdir()):
        if folder.name not in names and (source := owner(folder).get("source")):
            stored = stored_record(folder / SUMMARY)
            if stored.get("format_version") == FORMAT_VERSION:
                result.append(Outcome(folder.name, source, _figures(stored), kept=True))
    return result


def _figures(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if key not in _PROVENANCE}
