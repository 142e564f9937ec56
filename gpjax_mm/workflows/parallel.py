"""Sharing the cores between targets and chains."""

import functools
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import jax
import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Its threads keep the caller's precision, which JAX sets for each thread."""
    x64 = jax.dtypes.canonicalize_dtype(float).itemsize == 8
    return ThreadPoolExecutor(threads, initializer=lambda: jax.enable_x64(x64).__enter__())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Idle BLAS threads would spin beside ours, and their number would change the rounding.

    The limit is the whole process's, so it is lifted when the last thread leaves.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
