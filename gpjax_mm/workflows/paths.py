"""The paths of a command: finding its inputs, and keeping its outputs off them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from gpjax_mm.errors import InputError, UsageError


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


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    written = {path.resolve() for path in outputs}
    for path in inputs:
        if path and path.resolve() in written:
            raise UsageError(f"{path}: this input would be overwritten; choose another output")
