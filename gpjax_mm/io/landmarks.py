"""Landmark files. Points come as stored, with the coordinate system that the file declares."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.atomic import write_bytes
from gpjax_mm.io.files import blaming, by_suffix, read_text, reading
from gpjax_mm.io.landmark_formats import (
    fcsv,
    markups,
    picked_points,
    pts,
    scalismo,
    table,
    tlms,
    tps,
)
from gpjax_mm.io.landmark_formats.stored import Specimen, check
from gpjax_mm.io.limits import MAX_TEXT_BYTES


def _parse_json(text: str) -> list[Specimen]:
    document = json.loads(text)
    return (markups if isinstance(document, dict) else scalismo).parse(document)


_PARSERS: dict[str, Callable[[str], list[Specimen]]] = {
    ".mrk.json": _parse_json,
    ".json": _parse_json,
    ".fcsv": fcsv.parse,
    ".csv": table.parse,
    ".tsv": table.parse,
    ".txt": table.parse,
    ".tlms": tlms.parse,
    ".pts": pts.parse,
    ".pp": picked_points.parse,
    ".tps": tps.parse,
}
_ENCODERS: dict[str, Callable[[Landmarks], str]] = {
    ".mrk.json": markups.encode,
    ".json": scalismo.encode,
    ".fcsv": fcsv.encode,
    ".csv": table.encode,
    ".tlms": tlms.encode,
    ".pp": picked_points.encode,
}
LANDMARK_SUFFIXES = tuple(_PARSERS)


def read_landmarks(path: str | Path, specimen: str | None = None) -> Landmarks:
    """The placed points of a file. Unnamed ones are called "1", "2", ... by their position.

    `specimen` is the ID to read from a TPS file that holds several.
    """
    return _one_specimen(path, specimen).landmarks


def read_pixel_landmarks(path: str | Path, ids: Sequence[str] = ()) -> Landmarks:
    """Landmarks in a picture. Those of an iBUG file get our pixels, and the numbers of `ids`."""
    landmarks, _, details = _one_specimen(path, None)
    names, centre = landmarks.ids, details.get("first_pixel_centre", 0.5)
    # A file without names counts from 1, and most models count the same 68 points from 0.
    if set(names) == {str(n + 1) for n in range(68)} and "0" in ids and "68" not in ids:
        names = [str(int(name) - 1) for name in names]
    return Landmarks(names, landmarks.points + (0.5 - centre), landmarks.covariances)


def _one_specimen(path: str | Path, specimen: str | None) -> Specimen:
    specimens = read_specimens(path)
    chosen = [each for each in specimens if specimen in (None, each.name)]
    if len(chosen) != 1:
        names = ", ".join(repr(each.name) for each in specimens[:5])
        called = "" if specimen is None else f" called {specimen!r}"
        raise InputError(
            f"{path}: holds {len(chosen)} specimens{called} where one is needed "
            f"(IDs: {names}{', ...' * (len(specimens) > 5)}); save each in a file of its own"
        )
    return chosen[0]


def read_specimens(path: str | Path) -> list[Specimen]:
    """Every landmark set of a file; only TPS has more than one."""
    with reading(path, "landmark file", MAX_TEXT_BYTES) as file:
        parse = by_suffix(file, _PARSERS, "landmark file")
        if "\0" in (text := read_text(file)):
            raise InputError("this is not text: it holds NUL bytes; save it as UTF-8")
        return parse(text)


def write_landmarks(path: str | Path, landmarks: Landmarks) -> None:
    """Write the format that the suffix names. Only Scalismo's JSON keeps the covariances."""
    with blaming(path):
        check(landmarks)
        text = by_suffix(path, _ENCODERS, "landmark file to write")(landmarks)
    write_bytes(path, text.encode())
