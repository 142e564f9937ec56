"""Making the tables that compiled programs read."""

from typing import Any

import jax
import jax.core
import numpy as np
from jaxtyping import Int


def padded(rows: np.ndarray, length: int) -> np.ndarray:
    """`rows` followed by zeros, so that tables of many sizes share one compiled program."""
    result = np.zeros((length, *rows.shape[1:]), rows.dtype)
    result[: len(rows)] = rows
    return result


def sorting_order(keys: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """A stable `argsort` of keys that are not negative.

    With the index in the low bits, where there is room, a plain sort does it several times faster.
    """
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys.astype(np.int64) << bits | np.arange(len(keys))) & (2**bits - 1)


def on_device(tree: Any) -> Any:
    """Every leaf as a JAX array. It compiles nothing, and stays concrete inside `jit`."""
    with jax.core.eval_context():
        return jax.device_put(jax.tree.map(np.asarray, tree))
