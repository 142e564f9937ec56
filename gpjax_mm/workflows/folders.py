"""Which folder each target's results go to, so that none overwrites what it should not."""

import glob
import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gpjax_mm.errors import InputError
from gpjax_mm.io.files import reading
from gpjax_mm.io.tables import write_json
from gpjax_mm.workflows.paths import stem_of

SUMMARY, REPORT = "summary.json", "report.html"
TABLE, INDEX = "summary.csv", "index.html"
_OWNER = ".target.json"  # Written before any result, so it marks half-written folders too.
_LOCK, _STAGE = ".gpjax-mm.lock", ".gpjax-mm.partial"


def digest(path: Path) -> str:
    with reading(path, "file"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stored_record(path: Path) -> dict[str, Any]:
    """The JSON object in a file; empty if there is none."""
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return stored if isinstance(stored, dict) else {}


def owner(folder: Path) -> dict[str, Any]:
    return stored_record(folder / _OWNER)


def claim(folder: Path, source: Path, source_digest: str) -> None:
    record = {"source": str(source.resolve()), "sha256": source_digest}
    if owner(folder) != record:
        write_json(folder / _OWNER, record)


@contextmanager
def locked(output: Path) -> Iterator[None]:
    """Keep other runs out of the folder. The system frees the lock when its process dies."""
    try:
        held = FileLock(output / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"{output}: another run is writing to this folder; wait for it, or choose another"
        ) from error
    with held:
        yield


def results_in(folder: Path, files: Collection[str]) -> list[str]:
    """Those there are of the summary, the report and the glob patterns `files`, in that order."""
    # Unlike `Path.glob`, this takes a name that is too long for one that is not there.
    found = (glob.glob(file, root_dir=folder) for file in (SUMMARY, REPORT, *files))  # noqa: PTH207
    return [Path(name).as_posix() for names in found for name in sorted(names)]


@contextmanager
def replacing(folder: Path, files: Collection[str]) -> Iterator[Path]:
    """Yield a stage on the same disk, whose content replaces the results if the block succeeds.

    The summary is removed first and moved last, so it marks a finished folder. In subfolders, only
    what it lists is ours to remove.
    """
    stage = folder / _STAGE
    shutil.rmtree(stage, ignore_errors=True)  # What a killed run left.
    try:
        yield stage
        listed = stored_record(folder / SUMMARY).get("files") or ()
        ours = [name for name in results_in(folder, files) if "/" not in name or name in listed]
        for old in map(folder.joinpath, ours):
            old.unlink()
            with suppress(OSError):  # A subfolder goes with its last file.
                old.parent.rmdir()
        for new in sorted(filter(Path.is_file, stage.rglob("*")), key=(stage / SUMMARY).__eq__):
            place = folder / new.relative_to(stage)
            place.parent.mkdir(exist_ok=True)
            new.replace(place)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def folders_for(sources: Sequence[Path], output: Path, files: Collection[str]) -> list[Path]:
    """A folder named by each stem, or by more of the path where that name is taken.

    It is taken by another target, of this run or an earlier one, or by a user's own `files`.
    Letter case is ignored, as some file systems ignore it.
    """

    def candidates(source: Path) -> list[str]:
        whole, kind, stem = source.absolute(), source.suffix.lstrip("."), stem_of(source)
        unique = hashlib.sha256(bytes(whole)).hexdigest()[:12]
        return [stem, f"{whole.parent.name}_{stem}", f"{stem}_{kind}", f"{stem}_{unique}"]

    options = [candidates(source) for source in sources]
    uses = Counter(name.casefold() for names in options for name in names[1:])
    stems = Counter(names[0].casefold() for names in options)
    stems.update(["", ".", "..", TABLE, INDEX, _LOCK])

    def choose(source: Path, names: list[str]) -> Path:
        for rank, name in enumerate(names[:-1]):
            rivals = stems[name.casefold()] + (uses[name.casefold()] if rank else 0)
            if rivals == 1 and _is_free_for(source, output / name, files):
                return output / name
        return output / names[-1]

    return [choose(source, names) for source, names in zip(sources, options, strict=True)]


def _is_free_for(source: Path, folder: Path, files: Collection[str]) -> bool:
    try:
        if not (record := owner(folder)):
            return not (folder.is_file() or results_in(folder, files))
        # The same file under another path, as after moving a project, keeps its folder.
        is_same_path = record.get("source") == str(source.resolve())
        return is_same_path or record.get("sha256") == digest(source)
    except (InputError, OSError):
        return False
