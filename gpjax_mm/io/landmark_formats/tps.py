"""The TPS files of geometric morphometrics: many specimens, with unnamed points."""

from typing import NamedTuple

from gpjax_mm.errors import InputError
from gpjax_mm.io.landmark_formats.stored import Entry, Specimen, collect, parse_point, worded_lines

_DIMENSIONS = {"LM": 2, "LM3": 3}


class _Statement(NamedTuple):
    """A `KEY=value` line, and the rows of coordinates below it."""

    where: str
    key: str
    value: str
    points: list[list[float]]


def parse(text: str) -> list[Specimen]:
    records: list[list[_Statement]] = []
    for where, words in worded_lines(text):
        key, is_statement, value = (part.strip() for part in " ".join(words).partition("="))
        if is_statement and key.upper() in _DIMENSIONS:
            records.append([])
        if records and is_statement:
            records[-1].append(_Statement(where, key.upper(), value, []))
        elif records:
            records[-1][-1].points.append(parse_point(words, where))
    if not records:
        raise InputError('not a TPS file: no line starts with "LM=" or "LM3="')
    return [_specimen(statements) for statements in records]


def _specimen(statements: list[_Statement]) -> Specimen:
    head = statements[0]
    for where, key, value, points in statements:
        counted = key in (*_DIMENSIONS, "POINTS")
        if len(points) != (int(value) if counted else 0):
            raise InputError(f"{where}: {len(points)} points follow {key}={value}")
    if any(len(point) < _DIMENSIONS[head.key] for point in head.points):
        raise InputError(f"{head.where}: a point below {head.key}= lacks a coordinate")
    stated = {statement.key: statement.value for statement in statements}
    details = {
        "scale": parse_point([stated["SCALE"]], "SCALE")[0] if stated.get("SCALE") else None,
        "curve_points": [len(each.points) for each in statements if each.key == "POINTS"],
    }
    landmarks = collect([Entry(None, point) for point in head.points])
    return Specimen(landmarks, stated.get("ID", stated.get("IMAGE")), details)
