"""Traced programs kept on disk.

JAX's cache spares compilation, but finds its entry by tracing, which takes seconds for a fit.
A trace is found by the package's source, JAX's settings and the outline of the arguments.
"""

import hashlib
import json
import threading
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.export
import numpy as np

import gpjax_mm
from gpjax_mm.io.atomic import atomic_path, write_text
from gpjax_mm.workflows.outline import ForeignError, filled, name_of, outline_of

_MOST_KEPT = 100


class _Program(NamedTuple):
    run: Callable[..., list[jax.Array]]
    result: Any  # An outline.


class Traces:
    """The traces in `folder`, each compiled with `options` when it is first wanted."""

    def __init__(self, folder: Path, options: Mapping[str, Any]) -> None:
        self.folder, self.options, self.edition = folder, dict(options), _edition()
        self._programs: dict[str, _Program] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._used: dict[str, None] = {}

    def call(self, function: Callable, arguments: Sequence[Any]) -> Any:
        """Raises `ForeignError` for a call that cannot be kept."""
        arrays = []
        outline = outline_of(arguments, arrays)
        settings = {k: repr(v) for k, v in jax.config.values.items() if "cache" not in k}
        key = json.dumps([name_of(function), outline, settings], sort_keys=True)
        name = f"{self.edition}-{hashlib.sha256(key.encode()).hexdigest()}.trace"
        program = self._program(name, lambda: _trace(function, outline, arrays))
        self._used[name] = None
        return filled(program.result, iter(program.run(*arrays)))

    @contextmanager
    def preloading(self, job: str) -> Iterator[None]:
        """Load what this kind of job used last time, on a core that its preparation leaves idle."""
        record = self.folder / f"{hashlib.sha256(job.encode()).hexdigest()[:16]}.used"
        loader, self._used = ThreadPoolExecutor(1), {}
        with suppress(OSError):
            for name in record.read_text(errors="replace").split():
                if name.startswith(self.edition):
                    loader.submit(self._program, name, None)
        try:
            yield
        finally:
            loader.shutdown(wait=False, cancel_futures=True)
        with suppress(OSError):
            write_text(record, "\n".join(self._used))

    def _program(self, name: str, trace: Callable[[], tuple[Any, bytes]] | None) -> _Program:
        with self._locks[name]:
            if name not in self._programs:
                _running_sources()
                result, serialised = _kept(self.folder / name, trace)
                exported = jax.export.deserialize(bytearray(serialised))
                lowered = jax.jit(exported.call).lower(*exported.in_avals)
                self._programs[name] = _Program(lowered.compile(self.options), result)
            return self._programs[name]


def _kept(file: Path, trace: Callable[[], tuple[Any, bytes]] | None) -> tuple[Any, bytes]:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return json.loads(archive.read("result")), archive.read("program")
    if trace is None:
        raise FileNotFoundError(file)
    result, program = trace()
    with suppress(OSError):
        with atomic_path(file) as path, zipfile.ZipFile(path, "w") as archive:
            archive.writestr("result", json.dumps(result))
            archive.writestr("program", program)
        by_age = sorted(file.parent.glob("*.trace"), key=lambda other: other.stat().st_mtime)
        for old in by_age[:-_MOST_KEPT]:
            old.unlink()
    return result, program


def _trace(function: Callable, outline: Any, arrays: list) -> tuple[Any, bytes]:
    """The outline of the result, and the program from arrays to arrays."""
    results = []

    def flat(*inputs: jax.Array) -> list[jax.Array]:
        outputs = []
        results.append(outline_of(function(*filled(outline, iter(inputs))), outputs))
        return outputs

    exported = jax.export.export(jax.jit(flat))(*arrays)
    return results[0], bytes(exported.serialize())


def _running_sources() -> list[Path]:
    """Raises `ForeignError` after an upgrade or an edit, when they are not the code that runs."""
    sources = sorted(filter(Path.is_file, Path(gpjax_mm.__file__).parent.rglob("*.py")))
    changes = (max(status.st_ctime, status.st_mtime) for status in map(Path.stat, sources))
    if max(changes, default=np.inf) > vars(gpjax_mm)["_began"]:
        raise ForeignError
    return sources


def _edition() -> str:
    loaded = [library.__version__ for library in (eqx, jax, np)]
    libraries = " ".join([jax.default_backend(), *loaded, version("optax")]).encode()
    code = map(Path.read_bytes, _running_sources())
    return hashlib.sha256(b"".join([libraries, *code])).hexdigest()[:16]
