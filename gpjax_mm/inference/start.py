"""The check that optimisers and chains make of their first point."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Scalar

from gpjax_mm.errors import InputError
from gpjax_mm.inference.terms import LogDensity, Params, as_posterior, is_concrete


def density_at_start(posterior: LogDensity, params: Params) -> Scalar:
    """The log density. Outside `jit` and `vmap`, one that is not finite raises an error."""
    shares = _shares(posterior, params)
    if is_concrete((shares, params)):
        for block, value in params.items():
            if not np.isfinite(value).all():
                raise InputError(f"The start's block {block!r} is not finite.")
        for name, share in shares.items():
            if not np.isfinite(share):
                raise InputError(f"Term {name!r} has the log density {share} at the start.")
    return jnp.asarray(sum(shares.values()), float)


@eqx.filter_jit
def _shares(posterior: LogDensity, params: Params) -> dict[str, Scalar]:
    return as_posterior(posterior).shares(params)
