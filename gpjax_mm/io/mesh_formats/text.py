"""Millions of numbers to and from text, without a Python object for each."""

import io
import re

import numpy as np
from jaxtyping import Float, Int, Real

from gpjax_mm.errors import InputError

_NOT_A_NUMBER = re.compile(
    r"(?<!\S)(?![-+]?(?:(?:\d++\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)(?!\S))\S+", re.IGNORECASE
)


def as_text(data: bytes) -> str:
    # Only comments and names can hold other letters, and neither is kept.
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace").read()


def parse_numbers(text: str) -> Float[np.ndarray, " n"]:
    if not text or text.isspace():
        return np.empty(0)
    try:
        return np.fromstring(text, sep=" ")
    except ValueError:
        found = _NOT_A_NUMBER.search(text)
        word = found[0][:30] if found else text[:30]
        hint = "; decimal commas must be points" if "," in word else ""
        raise InputError(f"{word!r} stands where a number should{hint}") from None


def parse_rows(text: str) -> tuple[Float[np.ndarray, " n"], Int[np.ndarray, " lines"]]:
    """All numbers, and how many of them each line holds."""
    values = parse_numbers(text)
    codes = np.frombuffer(f" {text}\n".encode(), np.uint8)
    blank = codes <= ord(" ")
    word_starts = np.flatnonzero(blank[:-1] > blank[1:])
    if len(word_starts) != len(values):
        raise InputError("a word stands where a number should")
    words_before = np.searchsorted(word_starts, np.flatnonzero(codes == ord("\n")))
    return values, np.diff(words_before, prepend=0)


def leading_points(
    values: Float[np.ndarray, " total"], lengths: Int[np.ndarray, " n"]
) -> Float[np.ndarray, "n 3"]:
    """The first three numbers of each line; colours or normals may follow them."""
    if (short := lengths < 3).any():
        raise InputError(
            f"vertex {short.argmax()} has fewer than 3 coordinates; the file is cut off or damaged"
        )
    return values[(np.cumsum(lengths) - lengths)[:, None] + np.arange(3)]


def format_rows(template: str, rows: Real[np.ndarray, "n k"]) -> str:
    """Fill the template once for each row; "%r" writes a float without loss."""
    return (template * len(rows)) % tuple(rows.ravel().tolist())
