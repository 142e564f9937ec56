"""The check that optimisers and chains make of their first point."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Scalar

from gpjax_mm.errors import InputError
from gpjax_mm.inference.composition import shares
from gpjax_mm.inference.terms import LogDensity, Params, is_concrete


def density_at_start(posterior: LogDensity, params: Params) -> Scalar:
    return jnp.asarray(sum(shares_at_start(posterior, params).values()), float)


def shares_at_start(posterior: LogDensity, params: Params) -> dict[str, Scalar]:
    """Outside `jit` and `vmap`, a block or a share that is not finite raises an error."""
    by_name = shares(posterior, params)
    if is_concrete((by_name, params)):
        for block, value in params.items():
            if not np.isfinite(value).all():
                raise InputError(f"The start's block {block!r} is not finite.")
        for name, share in by_name.items():
            if not np.isfinite(share):
                raise InputError(f"Term {name!r} has the log density {share} at the start.")
    return by_name
