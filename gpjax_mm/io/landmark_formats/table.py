"""Landmark tables: Scalismo's `id,x,y,z`, bare coordinates, or any columns under a header."""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Space
from gpjax_mm.io.landmark_formats.rows import Row, split_rows
from gpjax_mm.io.landmark_formats.stored import (
    Entry,
    Specimen,
    collect,
    is_number,
    parse_point,
    parse_space,
    refuse_ids,
    spatial_points,
)

_NAME_HEADINGS = ("label", "name", "landmark", "id", "point")  # In order of preference.
_AXES: dict[str, Space | None] = {"xyz": None, "ras": "RAS", "lps": "LPS", "xy": None}
_SUMMARY_NAMES = {"total", "totals", "grand total", "sum", "average"}
_MISSING_MARKS = {"na", "n/a", "#n/a", "null", "none", "?", "-"}


class _Columns(NamedTuple):
    name: int | None
    axes: list[int]
    width: int
    space: Space | None = None
    defined: int | None = None


def parse(text: str) -> list[Specimen]:
    return [Specimen(parse_table(text))]


def parse_table(text: str, slicer_header: Sequence[str] = ()) -> Landmarks:
    """A Slicer table may lack its header and have rows that outrun it; it is RAS by default."""
    rows, separator = split_rows(text)
    headed = _below_header([Row(0, list(slicer_header)), *rows])
    columns, rows = headed or _without_header(rows, separator)
    space = "RAS" if slicer_header else None
    _check_decimal_marks(rows, columns)
    for row in rows:
        if len(row.fields) > columns.width and not (slicer_header and _is_aligned(row, columns)):
            raise InputError(
                f"line {row.line} has {len(row.fields)} fields where {columns.width} are expected; "
                "add a header that names x, y and z, and separate decimal commas by semicolons"
            )
    if declared := re.search(r"#\s*CoordinateSystem\s*=\s*(\w+)", text, re.IGNORECASE):
        space = parse_space(declared[1])
    return collect([_entry(row, columns) for row in rows], columns.space or space)


def _entry(row: Row, columns: _Columns) -> Entry:
    name = None if columns.name is None else row.field(columns.name)
    if columns.defined is not None and row.field(columns.defined).lower() in ("0", "false"):
        return Entry(name, None)
    if (first := row.field(0)).lower().rstrip(":") in _SUMMARY_NAMES:
        raise InputError(f"line {row.line}: {first!r} looks like a summary; delete or rename it")
    return Entry(name, parse_point([row.field(axis) for axis in columns.axes], f"line {row.line}"))


def _below_header(rows: list[Row]) -> tuple[_Columns, list[Row]] | None:
    # Backwards from the first coordinates, since a title may mention x, y and z too.
    leading = list(takewhile(lambda row: row.numbers() < 3, rows))
    for index, row in reversed(list(enumerate(leading))):
        if not row.numbers() and (columns := _named_columns(row)):
            return columns, rows[index + 1 :]
    return None


def _named_columns(header: Row) -> _Columns | None:
    headings = [re.findall("[a-z]+", field.lower()) for field in header.fields]

    def called(word: str) -> list[int]:
        """Columns headed by just that word or, failing that, by such as "X (mm)" or "pos_x"."""
        exact = [column for column, words in enumerate(headings) if words == [word]]
        return exact or [column for column, words in enumerate(headings) if word in words]

    for letters, space in _AXES.items():
        found = [called(letter) for letter in letters]
        if not all(found) or len({columns[0] for columns in found}) < len(letters):
            continue
        if any(len(columns) > 1 for columns in found):
            raise InputError(
                f"line {header.line} names a coordinate in several columns; "
                "give one landmark a row, under one x, y and z"
            )
        axes = [columns[0] for columns in found]
        names = [column for word in _NAME_HEADINGS for column in called(word)]
        names = [column for column in [*names, *range(min(axes))[-1:]] if column not in axes]
        defined = next(iter(called("defined")), None)
        return _Columns(next(iter(names), None), axes, len(headings), space, defined)
    return None


def _without_header(rows: list[Row], separator: str) -> tuple[_Columns, list[Row]]:
    if not (numeric := [row for row in rows if row.numbers() >= 2]):
        raise InputError("no line holds coordinates; expected rows such as id,x,y,z")
    margin = min(next(i for i, field in enumerate(row.fields) if field) for row in numeric)
    width = min(max(len(row.fields) for row in numeric), margin + 4)
    rows = list(dropwhile(lambda row: _is_title(row, width, separator), rows))
    leading = [row.field(margin) for row in rows]
    named = width - margin == 4 or (width - margin == 3 and not any(map(is_number, leading)))
    if width - margin == 3 and _counts_up(leading):
        raise InputError(
            "the first of three columns counts up, so it could be ids or x; "
            "add the header id,x,y or x,y,z"
        )
    return _Columns(margin if named else None, list(range(margin + named, width)), width), rows


def _is_title(row: Row, width: int, separator: str) -> bool:
    """Whether a leading row is text, and not a landmark with faulty coordinates."""
    values = row.numbers() + sum(field.lower() in _MISSING_MARKS for field in row.fields)
    fills_the_columns = separator != " " and len(row.fields) == width
    return values < (1 if fills_the_columns else 2)


def _counts_up(fields: list[str]) -> bool:
    return (
        len(fields) > 2
        and all(field.isdecimal() for field in fields)
        and all(int(after) == int(before) + 1 for before, after in pairwise(fields))
    )


def _check_decimal_marks(rows: list[Row], columns: _Columns) -> None:
    fields = [(row.line, row.field(axis)) for row in rows for axis in columns.axes]
    with_comma = [(line, field) for line, field in fields if "," in field]
    if with_comma and any("." in field for _, field in fields):
        line, field = with_comma[0]
        raise InputError(
            f"line {line}: {field[:30]!r} is ambiguous, since the table has both points and "
            "commas in its numbers; save it without thousands separators"
        )


def _is_aligned(row: Row, columns: _Columns) -> bool:
    """False where unquoted decimal commas may have pushed the fields of a Slicer row along."""
    whole = not any("." in row.field(axis) for axis in columns.axes)
    return not (whole and (not columns.name or row.field(columns.name) in ("0", "1")))


def encode(landmarks: Landmarks) -> str:
    refuse_ids(landmarks, r'^[#"\s]|[,\r\n]|\s$')
    comment = f"# CoordinateSystem = {landmarks.space}\n" if landmarks.space else ""
    return comment + "".join(f"{n},{x},{y},{z}\n" for n, (x, y, z) in spatial_points(landmarks))
