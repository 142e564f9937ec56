"""Summaries as JSON and CSV."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpjax_mm.io.atomic import atomic_path, write_bytes

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain(value: Any) -> Any:
    """The value in JSON's own types; a number that is not finite becomes None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_json(path: str | Path, obj: Any) -> None:
    write_bytes(path, (json.dumps(plain(obj), indent=2, allow_nan=False) + "\n").encode())


def write_csv(path: str | Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """One column for each key of any row. A list becomes one cell, joined by semicolons."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, list):
        value = "; ".join(_words(v) if isinstance(v, dict | list) else str(v) for v in value)
    elif isinstance(value, dict):
        value = _words(value)
    # The apostrophe stops a spreadsheet from running the text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _words(value: Any) -> str:
    """A record as "height 4.9, centre (1, 2, 3)", for a reader; the JSON has all the digits."""
    if isinstance(value, dict):
        return ", ".join(f"{key} {_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return f"({', '.join(map(_words, value))})"
    return f"{value:z.6g}" if isinstance(value, float) else str(value)
