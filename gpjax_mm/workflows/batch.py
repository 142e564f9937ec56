"""Many targets into one folder: each in a folder of its own, and resumable."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpjax_mm.errors import InputError
from gpjax_mm.io.tables import write_csv, write_json
from gpjax_mm.workflows.results import Outcome

FORMAT_VERSION = 1
SUMMARY, TABLE, INDEX = "summary.json", "summary.csv", "index.html"
_PROVENANCE = ("format_version", "source", "inputs", "settings", "files")


@dataclass(frozen=True)
class Job:
    """One target. `inputs` are its files by role, with the target's own under "target"."""

    inputs: Mapping[str, Path]
    folder: Path

    @property
    def source(self) -> Path:
        return self.inputs["target"]


def digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def folders_for(sources: Sequence[Path], output: Path) -> list[Path]:
    """A folder named by each stem, or by more of the path where another target has that name.

    That target may be of this run or of an earlier one. Letter case is ignored, as some file
    systems ignore it.
    """

    def candidates(source: Path) -> list[str]:
        whole, kind = source.absolute(), source.suffix.lstrip(".")
        unique = hashlib.sha256(bytes(whole)).hexdigest()[:12]
        stem = source.stem
        return [stem, f"{whole.parent.name}_{stem}", f"{stem}_{kind}", f"{stem}_{unique}"]

    options = [candidates(source) for source in sources]
    uses = Counter(name.casefold() for names in options for name in names[1:])
    stems = Counter(names[0].casefold() for names in options)
    stems.update(["", ".", "..", TABLE, INDEX])

    def choose(source: Path, names: list[str]) -> Path:
        for rank, name in enumerate(names[:-1]):
            rivals = stems[name.casefold()] + (uses[name.casefold()] if rank else 0)
            if rivals == 1 and not _belongs_to_another(output / name, source):
                return output / name
        return output / names[-1]

    return [choose(source, names) for source, names in zip(sources, options, strict=True)]


def run_jobs(
    jobs: Sequence[Job],
    work: Callable[[Job], Callable[[], dict[str, Any]]],
    settings: Mapping[str, Any],
    files: Sequence[str],
    threads: int,
) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. A fault in one job leaves the others alone.

    `work` computes a result and returns a function that writes it, as some of `files`, and gives
    its summary. The summary is removed first and written last, so it marks a finished folder.
    """

    def run(job: Job) -> Outcome:
        name, source = job.folder.name, str(job.source)
        try:
            inputs = {role: digest(path) for role, path in job.inputs.items()}
            stamp = {"format_version": FORMAT_VERSION, "inputs": inputs, "settings": settings}
            stored = _stored_summary(job.folder)
            if stored == stored | stamp and stored.get("files") == _sizes(job.folder, files):
                return Outcome(name, source, _without_provenance(stored), kept=True)
            write = work(job)
            for file in (SUMMARY, *files):
                (job.folder / file).unlink(missing_ok=True)
            summary = write()
            origin = {"source": str(job.source.resolve()), "files": _sizes(job.folder, files)}
            write_json(job.folder / SUMMARY, summary | origin | stamp)
            return Outcome(name, source, summary)
        except InputError as error:
            named = any(str(error).startswith(str(path)) for path in job.inputs.values())
            return Outcome(name, source, error=str(error) if named else f"{source}: {error}")
        except OSError as error:
            return Outcome(
                name, source, error=f"{source}: cannot write {job.folder}: {error.strerror}"
            )

    pool = ThreadPoolExecutor(threads)
    try:
        yield from (done.result() for done in as_completed([pool.submit(run, job) for job in jobs]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def write_table(output: Path, outcomes: Iterable[Outcome]) -> None:
    def row(outcome: Outcome) -> dict[str, Any]:
        figures = outcome.summary or {"verdict": "failed"}
        return {"name": outcome.name, "source": outcome.source, **figures, "error": outcome.error}

    write_csv(output / TABLE, [row(outcome) for outcome in outcomes])


def _stored_summary(folder: Path) -> dict[str, Any]:
    try:
        stored = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return stored if isinstance(stored, dict) else {}


def _belongs_to_another(folder: Path, source: Path) -> bool:
    stored = _stored_summary(folder)
    if "source" not in stored or stored["source"] == str(source.resolve()):
        return False
    # The same file under another path, as after moving a project, keeps its folder.
    return not source.is_file() or stored.get("inputs", {}).get("target") != digest(source)


def _sizes(folder: Path, files: Sequence[str]) -> dict[str, int]:
    return {file: (folder / file).stat().st_size for file in files if (folder / file).is_file()}


def _without_provenance(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if key not in _PROVENANCE}
