"""Normal approximations for so many parameters that no matrix of them can be stored."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.random as jr
from jax.flatten_util import ravel_pytree
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, PyTree

from gpjax_mm.inference.terms import Params


class Diagonal(eqx.Module):
    """Independent normal parameters: a metric for `climb` and `hamiltonian`."""

    mean: Params
    sd: Params

    def whiten(self, params: Params) -> Float[Array, " size"]:
        white = jax.tree.map(lambda x, m, s: (x - m) / s, params, self.mean, self.sd)
        return ravel_pytree(white)[0]

    def unwhiten(self, white: Float[Array, " size"]) -> Params:
        blocks = ravel_pytree(self.mean)[1](white)
        return jax.tree.map(lambda x, m, s: m + s * x, blocks, self.mean, self.sd)


def laplace_offset(
    key: PRNGKeyArray,
    rows: Callable[[Params], PyTree],
    sd: Params,
    steps: Int[ArrayLike, ""],
) -> Params:
    """A draw from N(0, (I + JᵀJ)⁻¹), where the linear function `rows` is J.

    It solves the least-squares problem whose prior mean and data are noise, by at most `steps`
    conjugate gradients. `sd` is a rough guess at each entry's answer, which speeds that up.
    """
    scale, unravel = ravel_pytree(sd)

    def stacked(white: Array) -> tuple[Array, PyTree]:
        return scale * white, rows(unravel(scale * white))

    transposed = jax.linear_transpose(stacked, scale)
    shapes, layout = jax.tree.flatten(jax.eval_shape(stacked, scale))
    keys = jr.split(key, len(shapes))
    noise = [jr.normal(k, s.shape, s.dtype) for k, s in zip(keys, shapes, strict=True)]
    (target,) = transposed(layout.unflatten(noise))
    white, _ = cg(lambda x: transposed(stacked(x))[0], target, maxiter=steps)  # pyright: ignore
    return unravel(scale * white)
