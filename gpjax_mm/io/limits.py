"""The largest input that is read. docs/formats.md states each of these."""

from gpjax_mm.errors import InputError
from gpjax_mm.models.memory import require_memory

LIMITS = {
    "vertices": 50_000_000,
    "faces": 100_000_000,
    "face corners": 400_000_000,
    "modes": 20_000,
    "levels of groups": 32,
}
MAX_FILE_BYTES = 32 * 2**30
MAX_TEXT_BYTES = 64 * 2**20  # For landmarks and settings, which are parsed a field at a time.


def check_count(count: int, what: str) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{count:,} {what} are more than the limit of {LIMITS[what]:,}")


def check_size(name: str, size: int, limit: int = MAX_FILE_BYTES) -> None:
    """For a file, or for an array that the file's size does not bound, as a compressed one."""
    require_memory(size, name, "the file is damaged, or needs a larger machine")
    if size > limit:
        raise InputError(f"{name} has {size:,} bytes, and the limit is {limit >> 20:,} MiB")
