"""Bringing NumPy tables to the fixed shapes and the precision of compiled programs."""

from typing import Any

import jax
import jax.core
import numpy as np


def padded(rows: np.ndarray, length: int) -> np.ndarray:
    """`rows` followed by zeros, so that tables of many sizes share one compiled program."""
    result = np.zeros((length, *rows.shape[1:]), rows.dtype)
    result[: len(rows)] = rows
    return result


def on_device(tree: Any) -> Any:
    """Every leaf as a JAX array. It compiles nothing, and stays concrete inside `jit`."""
    with jax.core.eval_context():
        return jax.device_put(jax.tree.map(np.asarray, tree))
