"""Messages that commands share."""

import sys

from tqdm import tqdm


def note(message: str) -> None:
    """Print above any progress bar."""
    tqdm.write(f"note: {message}", file=sys.stderr)


def progress_bar(doing: str, total: float) -> tqdm:
    """Shown only in a terminal, and wiped at the end."""
    layout = doing + " {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(total=total, bar_format=layout, disable=None, leave=False)
