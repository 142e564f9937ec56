"""Delimited text as people and spreadsheets save it, split into fields."""

import csv
import re
from typing import NamedTuple

from gpjax_mm.errors import InputError
from gpjax_mm.io.landmark_formats.stored import is_number

_SEPARATORS = "\t;|, "  # In order of preference where several fit equally.


class Row(NamedTuple):
    line: int
    fields: list[str]

    def numbers(self) -> int:
        return sum(map(is_number, self.fields))

    def field(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def split_rows(text: str) -> tuple[list[Row], str]:
    """The rows that are neither blank nor comments, and the separator between their fields.

    That is the one which sets most numbers free: a wrong one leaves them joined.
    """
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    splits = [(_split(text, separator), separator) for separator in _SEPARATORS]
    return max(splits, key=lambda split: sum(map(_explained_numbers, split[0])))


def _explained_numbers(row: Row) -> int:
    """Beside coordinates, that in a name such as "LM 1" counts too, or spaces would split it."""
    if (free := row.numbers()) < 2:
        return free
    names = [words for words in map(str.split, row.fields) if not all(map(is_number, words))]
    return free + sum(word.isdecimal() for words in names for word in words)


def _split(text: str, separator: str) -> list[Row]:
    if separator == " ":
        text = re.sub(r"[^\S\n]", " ", text)
    # Comments go first, since a stray quote in one would swallow the lines after it.
    lines = [re.sub(r"^\s*#(?![,;\t]).*", "", line) + "\n" for line in text.split("\n")]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [field.strip() for field in fields]) for fields in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not a row of a table: {error}") from error
    for row in rows:
        while row.fields and not row.fields[-1]:
            row.fields.pop()
    return [row for row in rows if row.fields and not re.match("#.", row.fields[0])]
