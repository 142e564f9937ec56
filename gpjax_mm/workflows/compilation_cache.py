"""Keeping compiled programs between runs."""

import os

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
