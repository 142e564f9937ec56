"""The paths of a command: finding its inputs, and keeping its outputs off them."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from gpjax_mm.errors import InputError, UsageError
from gpjax_mm.io.images import IMAGE_SUFFIXES
from gpjax_mm.io.landmarks import LANDMARK_SUFFIXES

Match = Path | InputError | None  # A target's file, why it is ambiguous, or that it has none.


def expand(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """Each path once, with a folder standing for the files in it that have one of the suffixes."""
    files = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            visible = (file for file in path.iterdir() if not file.name.startswith("."))
            found = sorted(file for file in visible if file.suffix.lower() in suffixes)
            if not found:
                raise InputError(f"{path}: the folder has no {', '.join(sorted(suffixes))} file")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def stem_of(path: Path) -> str:
    """The name without its suffix, and without both of a compressed file's."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def landmark_files(given: Path | None, targets: Sequence[Path]) -> list[Match]:
    """The file of a single target, or a folder's files by stem."""
    if given and not given.is_dir() and len(targets) > 1:
        raise UsageError(f"{given}: several targets need a folder of landmark files, one each")
    suffixes = {Path(f"_{suffix}").suffix for suffix in LANDMARK_SUFFIXES}
    return _by_stem(given, targets, suffixes, "landmark file")


def mask_files(given: Path | None, pictures: Sequence[Path]) -> list[Match]:
    """One file for all pictures, or a folder's files by stem."""
    return _by_stem(given, pictures, IMAGE_SUFFIXES, "mask")


def _by_stem(
    given: Path | None, targets: Sequence[Path], suffixes: Collection[str], kind: str
) -> list[Match]:
    if given is None or not given.is_dir():
        return [given for _ in targets]
    files, stems = defaultdict(list), [stem_of(target).casefold() for target in targets]
    for file in expand([given], suffixes):
        files[file.stem.casefold().removesuffix(".mrk")].append(file)
    uses = Counter(stems)

    def match(target: Path, stem: str) -> Match:
        found = [file for file in files[stem] if file.resolve() != target.resolve()]
        if len(found) > 1:
            return InputError(f"both {found[0]} and {found[1]} match it; keep one")
        if found and uses[stem] > 1:
            return InputError(f"{found[0]} matches several targets with this stem; rename one")
        return found[0] if found else None

    matches = list(map(match, targets, stems))
    if not any(matches):
        raise InputError(f"{given}: no {kind} has the stem of a target")
    return matches


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    written = {path.resolve() for path in outputs}
    for path in inputs:
        if path and path.resolve() in written:
            raise UsageError(f"{path}: this input would be overwritten; choose another output")


def require_writable(output: Path) -> None:
    """Found now, and not after hours of fitting."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise InputError(f"{output}: cannot write to this folder: {error.strerror}") from error
