"""Landmarks as their file holds them, checked once for all formats."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Space

_NUMBER = re.compile(r"[-+−]?((\d+([.,]\d*)?|\.\d+)(e[-+−]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


class Entry(NamedTuple):
    """One landmark. Its point is None if it was never placed."""

    name: str | None
    point: Sequence[float] | None
    covariance: Float[np.ndarray, "dim dim"] | None = None


class Specimen(NamedTuple):
    """A set of landmarks, with what else the file says of it."""

    landmarks: Landmarks
    name: str | None = None
    details: Mapping[str, Any] = {}


def collect(entries: Sequence[Entry], space: Space | None = None) -> Landmarks:
    """The placed entries. Those not placed still count, so that positions match across files."""
    placed = [
        # Ids are matched across files, and systems differ in how they spell an accent.
        (unicodedata.normalize("NFC", name or str(position)), point, covariance)
        for position, (name, point, covariance) in enumerate(entries, start=1)
        if point is not None
    ]
    if not placed:
        raise InputError("the file holds no placed landmarks")
    ids, points, covariances = zip(*placed, strict=True)
    dim = len(points[0])
    for name, point in zip(ids, points, strict=True):
        if len(point) != dim or dim not in (2, 3):
            raise InputError(
                f"landmark {name!r} has {len(point)} coordinates; all need 3, or all need 2"
            )
    stated = [np.zeros((dim, dim)) if each is None else each for each in covariances]
    landmarks = Landmarks(ids, points, np.array(stated), space)
    check(landmarks)
    return landmarks


def check(landmarks: Landmarks) -> None:
    if repeated := [name for name, uses in Counter(landmarks.ids).items() if uses > 1]:
        raise InputError(f"duplicate landmark ids: {', '.join(map(repr, repeated[:10]))}")
    finite = np.isfinite(landmarks.points).all(1) & np.isfinite(landmarks.covariances).all((1, 2))
    if not finite.all():
        raise InputError(f"landmark {landmarks.ids[finite.argmin()]!r} has NaN or infinite values")


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def parse_point(fields: Sequence[str], where: str) -> list[float]:
    """Numbers written with decimal points or decimal commas."""
    for field in fields:
        if not is_number(field):
            problem = f"{field[:30]!r} is not a number" if field else "a coordinate is missing"
            raise InputError(f"{where}: {problem}")
    return [float(field.replace(",", ".").replace("−", "-")) for field in fields]


def json_point(value: Any, name: str | None) -> list[float]:
    if not isinstance(value, list):
        raise InputError(f"landmark {name!r} has no list of coordinates")
    return parse_point([str(item) for item in value], f"landmark {name!r}")


def json_name(value: Any) -> str | None:
    return None if value is None else str(value)


def worded_lines(text: str) -> list[tuple[str, list[str]]]:
    """The words of each line that has any, after "line <number>" for use in messages."""
    lines = enumerate(text.split("\n"), start=1)
    return [(f"line {number}", words) for number, line in lines if (words := line.split())]


def parse_space(name: str) -> Space:
    match name.upper():
        case "RAS" | "0":
            return "RAS"
        case "LPS" | "1":
            return "LPS"
    raise InputError(f"the coordinate system {name!r} is not supported; save as RAS or LPS")


def common_space(names: Iterable[str]) -> Space | None:
    spaces: list[Space] = [parse_space(name) for name in names]
    if len(set(spaces)) > 1:
        raise InputError("the landmarks are in different coordinate systems; save them apart")
    return spaces[0] if spaces else None


def spatial_points(landmarks: Landmarks) -> list[tuple[str, list[float]]]:
    """Ids and points for formats that have three coordinates only; 2D points get z = 0."""
    points = np.pad(landmarks.points, ((0, 0), (0, 3 - landmarks.points.shape[1])))
    return list(zip(landmarks.ids, points.tolist(), strict=True))


def refuse_ids(landmarks: Landmarks, pattern: str) -> None:
    """Stop at an id that a format without quoting would corrupt."""
    for name in landmarks.ids:
        if re.search(pattern, name):
            raise InputError(f"this format cannot hold the id {name!r}; use .json")
