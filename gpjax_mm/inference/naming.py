"""What messages and tables call terms, proposals and blocks."""

import re
from collections.abc import Callable, Iterable


def name_of(function: Callable) -> str:
    """A function's own name, or a module's class in snake case."""
    function = getattr(function, "func", function)  # Look through `functools.partial`.
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(function).__name__)
    return getattr(function, "__name__", words.lower())


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with a count after each repeat: a, a_2, a_3."""
    distinct: list[str] = []
    for name in names:
        candidates = (name, *(f"{name}_{count + 2}" for count in range(len(distinct))))
        distinct.append(next(each for each in candidates if each not in distinct))
    return distinct


def missing_block(reader: str, error: KeyError, blocks: Iterable[str]) -> ValueError:
    return ValueError(f"{reader} needs the block {error}; the blocks are {sorted(blocks)}.")
