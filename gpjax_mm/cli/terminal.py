"""Messages that commands share."""

import sys

from tqdm import tqdm


def note(message: str) -> None:
    """Print above any progress bar."""
    tqdm.write(f"note: {message}", file=sys.stderr)
