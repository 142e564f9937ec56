"""Compiling the programs of a job, and keeping them between runs."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
from jax.experimental.compilation_cache import compilation_cache
from platformdirs import user_cache_path

from gpjax_mm.workflows.outline import ForeignError
from gpjax_mm.workflows.traces import Traces

MAX_BYTES = 256 * 2**20
_FOLDER = "gpjax-mm"


def enable_compilation_cache() -> None:
    """Use a folder of our own in the user's cache, or in `JAX_COMPILATION_CACHE_DIR`.

    The least used entries go first. If it cannot be written, programs are compiled on every run.
    """
    folder = Path(jax.config.values["jax_compilation_cache_dir"] or user_cache_path())
    folder = folder if folder.name == _FOLDER else folder / _FOLDER
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # JAX stamps an entry after writing it. One that a kill left unstamped may be cut short,
        # and would make every later write fail.
        for entry in folder.glob("*-cache"):
            if not entry.with_name(f"{entry.name.removesuffix('cache')}atime").exists():
                entry.unlink(missing_ok=True)
    except OSError:
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    if jax.config.values["jax_compilation_cache_max_size"] < 0:
        jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
    # JAX looks at these settings once, which it has done if anything was compiled before.
    compilation_cache.reset_cache()


@functools.cache
def _compiler_options() -> dict[str, Any]:
    """XLA's older CPU emitters compile our many small kernels sooner, and into faster code."""
    options = {"xla_cpu_use_fusion_emitters": False}
    try:
        jax.jit(lambda: None, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:  # This release of XLA has only one kind.
        return {}
    return options


@functools.cache
def _traces_in(folder: str | None) -> Traces | None:
    with suppress(ForeignError):
        if folder and Path(folder).name == _FOLDER:
            return Traces(Path(folder), _compiler_options())
    return None


def _traces() -> Traces | None:
    """None without the cache, or with a chosen device: a trace is for the default platform."""
    settings = jax.config.values
    if settings["jax_default_device"] is not None:
        return None
    return _traces_in(settings["jax_compilation_cache_dir"])


def preloading(job: str) -> AbstractContextManager[None]:
    """While a job prepares, load the programs that the last one of its kind used."""
    return traces.preloading(job) if (traces := _traces()) else nullcontext()


@functools.cache
def compiled(function: Callable) -> Callable:
    """`eqx.filter_jit` for a function that is called from Python, never from inside `jit`.

    With the cache enabled, a function of the package is not traced again in later runs.
    """
    jitted = eqx.filter_jit(function, compiler_options=_compiler_options())  # pyright: ignore

    def call(*arguments: Any) -> Any:
        with suppress(ForeignError):
            if traces := _traces():
                return traces.call(function, arguments)
        return jitted(*arguments)

    return call
