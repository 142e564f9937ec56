"""Compiling the programs of a job, and keeping them between runs."""

import functools
import os
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
from platformdirs import user_cache_path

MAX_BYTES = 256 * 2**20


def enable_compilation_cache() -> None:
    """Use the user's cache folder, or `JAX_COMPILATION_CACHE_DIR`; the least used entries go first.

    Where the folder cannot be written, programs are compiled on every run.
    """
    folder = jax.config.values["jax_compilation_cache_dir"] or user_cache_path("gpjax-mm")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)  # noqa: PTH103
    except OSError:
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if jax.config.values["jax_compilation_cache_max_size"] < 0:
        jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)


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
def compiled(function: Callable) -> Callable:
    """`eqx.filter_jit` for a function that is called from Python, never from inside `jit`."""
    return eqx.filter_jit(function, compiler_options=_compiler_options())  # pyright: ignore
