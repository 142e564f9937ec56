"""A kernel's hyperparameters from examples, by maximum marginal likelihood."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, Scalar

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import Kernel, KernelLike, as_kernel
from gpjax_mm.kernels.pairs import Parameter, Points
from gpjax_mm.models.examples import Examples, as_values
from gpjax_mm.models.factorisation import spread_sample
from gpjax_mm.models.kernel_matrix import KernelMatrix
from gpjax_mm.models.memory import require_memory

# As shares of the examples' spread. Smooth examples would otherwise drive the noise to zero and
# the covariance to a singular one.
_FIRST_NOISE, _LEAST_NOISE = 0.3, 1e-3
_FLAT_GRADIENT = 1e-5


class Learned(NamedTuple):
    kernel: Kernel
    noise_sd: float
    log_likelihood: float
    converged: bool


def log_marginal_likelihood(
    kernel: KernelLike,
    points: Points,
    deviations: Float[np.ndarray | Array, "count q dim"],
    noise_sd: Parameter,
) -> Scalar:
    """The log density of independent draws of a zero-mean process with noise, at these points."""
    count, size, dim = deviations.shape
    gram = jnp.asarray(as_kernel(kernel).gram(points))
    if gram.ndim == 2:  # Each axis is a draw of its own from the scalar process.
        draws = deviations.transpose(1, 0, 2).reshape(size, count * dim)
    else:
        gram = gram.transpose(0, 2, 1, 3).reshape(size * dim, size * dim)
        draws = deviations.reshape(count, size * dim).T
    factor = jnp.linalg.cholesky(gram + noise_sd**2 * jnp.eye(len(gram)))
    squares = jnp.sum(solve_triangular(factor, draws, lower=True) ** 2)
    log_volume = 2 * jnp.log(jnp.diagonal(factor)).sum() + len(gram) * np.log(2 * np.pi)
    return -(squares + draws.shape[1] * log_volume) / 2


def learn_hyperparameters(
    kernel: KernelLike,
    reference: Mesh,
    examples: Examples,
    *,
    mean: Float[np.ndarray, "n dim"] | None = None,
    fixed: Callable[[Any], Any] | None = None,
    points: int = 300,
    steps: int = 200,
    optimiser: optax.GradientTransformation | None = None,
) -> Learned:
    """The kernel of this form that best explains aligned examples, with a noise level beside it.

    Every scalar in the kernel is learned, by a positive factor on its first value; arrays such as
    centres are not. `fixed` picks scalars to keep, as in `lambda k: k.left.lengthscale`. The
    examples vary about `mean`, by default the reference, and are read at `points` vertices drawn
    by area. The optimiser is L-BFGS unless given, and finds a local optimum.
    """
    mean = reference.vertices if mean is None else np.asarray(mean, dtype=np.float64)
    if points < 2 or steps < 1:
        raise InputError(f"learning needs 2 points and 1 step or more, got {points} and {steps}")
    indices, _ = spread_sample(reference.vertex_weights(), points)
    values = as_values(examples, (len(reference.vertices), mean.shape[-1]))
    deviations = (values.reshape(-1, *mean.shape) - mean)[:, indices]
    if not (spread := float(np.sqrt(np.mean(deviations**2)))):
        raise InputError("the examples are identical to the mean, so there is nothing to learn")
    matrix = KernelMatrix(kernel, reference.vertices[0])
    rows = len(indices) * matrix.components
    require_memory(80 * rows**2, f"learning from {len(indices):,} points", "use fewer `points`")
    first, rest = eqx.partition(matrix.kernel, _learnable(matrix.kernel, fixed))

    def unpack(logs: Any) -> tuple[Any, Scalar]:
        scalars = jax.tree.map(lambda value, log: value * jnp.exp(log), first, logs[0])
        return scalars, spread * jnp.hypot(_FIRST_NOISE * jnp.exp(logs[1]), _LEAST_NOISE)

    def loss(logs: Any) -> Scalar:
        scalars, noise_sd = unpack(logs)
        at = reference.vertices[indices]
        total = log_marginal_likelihood(eqx.combine(scalars, rest), at, deviations, noise_sd)
        # Without the unit's term, so that the line search takes the same steps in any unit.
        return -total / deviations.size - np.log(spread)

    # The covariance of a smooth kernel is too ill-conditioned for float32.
    with jax.enable_x64(True):
        start = jax.tree.map(lambda _: jnp.zeros(()), (first, 0.0))
        logs, value, converged = _minimise(loss, start, optimiser or optax.lbfgs(), steps)
        scalars, noise_sd = jax.tree.map(float, unpack(logs))
    if not np.isfinite(value):
        raise InputError(
            "the likelihood is not finite: check that the kernel is positive semi-definite, and "
            f"start it nearer the examples' spread of {spread:.3g}"
        )
    log_likelihood = -float(value + np.log(spread)) * deviations.size
    return Learned(eqx.combine(scalars, rest), noise_sd, log_likelihood, converged)


def _learnable(kernel: Kernel, fixed: Callable[[Any], Any] | None) -> Any:
    chosen = jax.tree.map(
        lambda leaf: eqx.is_array_like(leaf) and np.ndim(leaf) == 0 and not isinstance(leaf, bool),
        kernel,
    )
    if fixed is None:
        return chosen
    return eqx.tree_at(fixed, chosen, replace_fn=lambda part: jax.tree.map(lambda _: False, part))


def _minimise(
    loss: Callable[[Any], Scalar], params: Any, optimiser: optax.GradientTransformation, steps: int
) -> tuple[Any, float, bool]:
    """The last parameters whose loss is known, that loss, and whether the gradient vanished."""
    solver = optax.with_extra_args_support(optimiser)

    @jax.jit
    def step(params: Any, state: Any) -> tuple[Any, Any, Scalar, Scalar]:
        value, grad = jax.value_and_grad(loss)(params)
        updates, state = solver.update(grad, state, params, value=value, grad=grad, value_fn=loss)
        return optax.apply_updates(params, updates), state, value, optax.tree.norm(grad)

    # Weakly typed leaves turn strong in the first step, which would compile it twice.
    state = jax.tree.map(np.asarray, solver.init(params))
    following, state, value, slope = step(params, state)
    for _ in range(steps):
        if not slope > _FLAT_GRADIENT:
            break
        params = following
        following, state, value, slope = step(params, state)
    return params, float(value), bool(slope <= _FLAT_GRADIENT)
