"""Keeps large arrays within the machine's memory."""

import os
from collections.abc import Iterator

from gpjax_mm.errors import InputError


def require_memory(size: float, request: str, remedy: str) -> None:
    """Refuse a request of `size` bytes that cannot fit, before any of it is allocated."""
    if not hasattr(os, "sysconf"):  # Windows, which refuses the allocation itself.
        return
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > installed:
        raise InputError(
            f"{request} needs {size / 1e9:,.1f} GB of memory and this machine has "
            f"{installed / 1e9:,.1f} GB: {remedy}"
        )


def require_basis_memory(vertices: int, dim: int, rank: int) -> None:
    require_memory(
        2 * 4 * vertices * dim * rank,  # The float32 basis, and as much again to build it.
        f"a model of rank {rank:,} on {vertices:,} vertices",
        "ask for fewer modes or use a coarser mesh",
    )


def row_blocks(rows: int, width: int, entries: int = 2**20) -> Iterator[slice]:
    """Slices over a (rows, width) array, each of about `entries` numbers."""
    step = max(1, entries // max(1, width))
    return (slice(start, start + step) for start in range(0, rows, step))
