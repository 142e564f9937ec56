"""What all readers share: the choice of a format, and errors that name the file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.io.limits import MAX_FILE_BYTES, check_size

Handler = TypeVar("Handler")
_LONGEST = 600


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Put the file's name before an `InputError`."""
    try:
        yield
    except InputError as error:
        cause = " ".join(str(error).split())
        # A library's message may quote much of a damaged file.
        raise InputError(f"{path}: {cause[:_LONGEST]}{'...' * (len(cause) > _LONGEST)}") from error


@contextmanager
def reading(path: str | Path, kind: str, limit: int = MAX_FILE_BYTES) -> Iterator[Path]:
    """Turn whatever a bad file raises into an `InputError` of one line, "<path>: <cause>"."""
    path = Path(path)
    # Damaged bytes make NumPy warn; the checks on what was read say more.
    with blaming(path), np.errstate(all="ignore"):
        try:
            if path.is_dir():
                raise InputError(f"this is a folder, not a {kind}")
            if path.exists() and not path.is_file():  # It may never end.
                raise InputError(f"this is a pipe or a device, not a {kind}")
            if (size := path.stat().st_size) == 0:
                raise InputError("the file is empty")
            check_size(f"this {kind}", size, limit)
            yield path
        except InputError:
            raise
        except FileNotFoundError as error:
            raise InputError("no such file") from error
        except UnicodeDecodeError as error:
            raise InputError("this is not UTF-8 text; save it as UTF-8") from error
        except json.JSONDecodeError as error:
            raise InputError(f"invalid or cut-off JSON: {error}") from error
        except MemoryError as error:
            raise InputError(f"too large for the memory that is free. {error}") from error
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from error
        except KeyError as error:
            raise InputError(f"not a valid {kind}: it lacks {error}") from error
        except RecursionError as error:
            raise InputError(f"not a valid {kind}: it is nested too deeply") from error
        except RuntimeError as error:  # HDF5's word for damage.
            raise InputError(f"the {kind} is damaged: {error}") from error
        except Exception as error:  # Each library has its own words for a bad file.
            raise InputError(f"not a valid {kind}: {error}") from error


def by_suffix(path: str | Path, handlers: Mapping[str, Handler], kind: str) -> Handler:
    """The handler of the first listed suffix that ends the name, in any letter case."""
    name = Path(path).name.lower()
    for suffix, handler in handlers.items():
        if name.endswith(suffix):
            return handler
    raise InputError(f"the name of a {kind} must end in one of {', '.join(handlers)}")


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def read_json(path: Path) -> Any:
    return json.loads(read_text(path))
