"""The two formats called `.pts`: iBUG's image points, and IDAV Landmark Editor's."""

import re

from gpjax_mm.errors import InputError
from gpjax_mm.io.landmark_formats.stored import Entry, Specimen, collect, parse_point, worded_lines
from gpjax_mm.io.landmark_formats.table import parse_table

_IBUG_HEADER = re.compile(r"n_points\s*:\s*(\d+)\s*\{", re.IGNORECASE)
_IDAV_HEADER = re.compile(r"version\s+[\d.,]+[^\S\n]*\n\s*(\d+)[ \t]*$", re.I | re.MULTILINE)


def parse(text: str) -> list[Specimen]:
    if header := _IBUG_HEADER.search(text):
        body, closed, _ = _after(header).partition("}")
        if not closed:
            raise InputError('the file is cut off: it lacks the closing "}"')
        entries = [Entry(None, parse_point(words, where)) for where, words in worded_lines(body)]
        details = {"first_pixel_centre": 1.0}
    elif header := _IDAV_HEADER.search(text):
        lines = worded_lines(_after(header))
        entries = [Entry(words[0], parse_point(words[1:], where)) for where, words in lines]
        details = {}
    else:
        return [Specimen(parse_table(text))]
    if len(entries) != int(header[1]):
        raise InputError(f"the file holds {len(entries)} points and declares {header[1]}")
    return [Specimen(collect(entries), details=details)]


def _after(header: re.Match[str]) -> str:
    """The text with the header's lines emptied, so that the others keep their numbers."""
    return "\n" * header.string.count("\n", 0, header.end()) + header.string[header.end() :]
