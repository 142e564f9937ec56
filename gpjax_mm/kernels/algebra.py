"""What a kernel is, and the sums, products and multiples of kernels."""

import abc
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import equinox as eqx
import jax
import numpy as np
from jax.core import Tracer
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.kernels.pairs import Covariances, Pairs, Parameter, Points, as_array, namespace

_SMALL_BATCH, _LARGE_BATCH = 2**9, 2**15


class Kernel(eqx.Module):
    """The covariance between the values at two points: a matrix, or a scalar k that means k·I.

    A subclass defines `evaluate`.
    """

    # Makes `numpy_scalar * kernel` defer to `__rmul__`.
    __array_ufunc__ = None

    @abc.abstractmethod
    def evaluate(self, pairs: Pairs) -> Covariances:
        """A scalar or a (dim, dim) block for each pair."""

    def __call__(self, x: ArrayLike, y: ArrayLike) -> Covariances:
        return self.evaluate(Pairs(as_array(x)[None], as_array(y)[None], crossed=False))[0]

    def gram(self, x: Points, y: Points | None = None) -> Covariances:
        """Every x against every y (by default every x): (n, m) or (n, m, dim, dim)."""
        return self.evaluate(Pairs(as_array(x), as_array(x if y is None else y), crossed=True))

    def diagonal(self, x: Points) -> Covariances:
        """Each point against itself: (n,) or (n, dim, dim)."""
        return self.evaluate(Pairs(as_array(x), as_array(x), crossed=False))

    def __add__(self, other: "KernelLike") -> "Kernel":
        return Sum(self, other) if callable(other) else NotImplemented

    def __radd__(self, other: "KernelLike | int") -> "Kernel":
        if callable(other):
            return Sum(other, self)
        return self if other == 0 else NotImplemented  # `sum` starts from zero.

    def __mul__(self, other: "KernelLike | Parameter") -> "Kernel":
        return Product(self, other) if callable(other) else Scaled(self, other)

    __rmul__ = __mul__


KernelLike: TypeAlias = Kernel | Callable[[Any, Any], Any]


def as_kernel(kernel: KernelLike) -> Kernel:
    return kernel if isinstance(kernel, Kernel) else FunctionKernel(kernel)


def as_parameters(values: Iterable[Parameter]) -> tuple[Parameter, ...]:
    """One leaf for each number, since only scalar leaves are learned."""
    return tuple(values)


def require_scales(amplitudes: Sequence[Parameter], name: str, sizes: Sequence[Parameter]) -> None:
    if not 0 < len(amplitudes) == len(sizes):
        raise InputError(
            f"{len(amplitudes)} amplitudes for {len(sizes)} {name}: each scale needs one of each"
        )
    require_positive("amplitudes", amplitudes, or_zero=True)
    require_positive(name, sizes)


def require_positive(name: str, value: Any, *, or_zero: bool = False) -> None:
    """Refuse a hyperparameter that is out of range; one being traced cannot be checked."""
    if any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(value)):
        return
    numbers = np.asarray(value, dtype=np.float64)
    if not np.all(np.isfinite(numbers) & (numbers >= 0 if or_zero else numbers > 0)):
        bound = "zero or more" if or_zero else "positive"
        raise InputError(f"`{name}` must be finite and {bound}, got {value}")


def map_points(function: Callable[..., Any], *points: Points) -> Any:
    """Apply a user's function of single points to rows of points, in the points' library."""
    if namespace(*points) is not np:
        return jax.vmap(function)(*points)
    # JAX compiles each operation anew for each size, so it sees only two. A `jit` of the whole
    # function would not notice a change to the variables that the function reads.
    count = len(points[0])
    size = _SMALL_BATCH if count <= _SMALL_BATCH else _LARGE_BATCH
    try:
        with jax.enable_x64(True):
            batches = [
                jax.vmap(function)(
                    *(np.resize(p[at : at + size], (size, p.shape[1])) for p in points)
                )
                for at in range(0, count, size)
            ]
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        # Written with NumPy or with `if`, so it cannot be traced.
        return np.array([function(*row) for row in zip(*points, strict=True)], dtype=np.float64)
    if isinstance(batches[0], Tracer):
        return namespace(*batches).concatenate(batches)[:count]
    return np.concatenate(batches, dtype=np.float64)[:count]


class FunctionKernel(Kernel):
    """A plain function of two points. Written with `jax.numpy` it is vectorised, and far faster."""

    function: Callable[[Any, Any], Any]

    def evaluate(self, pairs: Pairs) -> Covariances:
        x, y = namespace(pairs.x, pairs.y).broadcast_arrays(*pairs.spread(pairs.x, pairs.y))
        values = map_points(self.function, x.reshape(-1, x.shape[-1]), y.reshape(-1, y.shape[-1]))
        block = values.shape[1:]
        if block and (len(block) != 2 or block[0] != block[1]):
            raise InputError(f"a kernel returns a scalar or a square matrix, not shape {block}")
        return values.reshape(x.shape[:-1] + block)


class Sum(Kernel):
    """The covariance of the sum of two independent processes."""

    left: Kernel = eqx.field(converter=as_kernel)
    right: Kernel = eqx.field(converter=as_kernel)

    def evaluate(self, pairs: Pairs) -> Covariances:
        left, right = self.left.evaluate(pairs), self.right.evaluate(pairs)
        if left.ndim == right.ndim:
            return left + right
        dim = (left if left.ndim > right.ndim else right).shape[-1]
        return pairs.as_blocks(left, dim) + pairs.as_blocks(right, dim)


class Product(Kernel):
    """The product entry by entry; a scalar kernel multiplies every entry of a matrix."""

    left: Kernel = eqx.field(converter=as_kernel)
    right: Kernel = eqx.field(converter=as_kernel)

    def evaluate(self, pairs: Pairs) -> Covariances:
        low, high = sorted((self.left.evaluate(pairs), self.right.evaluate(pairs)), key=np.ndim)
        return (low if low.ndim == high.ndim else low[..., None, None]) * high


class Scaled(Kernel):
    """A kernel whose variance is multiplied by `factor`."""

    kernel: Kernel = eqx.field(converter=as_kernel)
    factor: Parameter

    def __check_init__(self) -> None:
        require_positive("factor", self.factor, or_zero=True)

    def evaluate(self, pairs: Pairs) -> Covariances:
        return self.factor * self.kernel.evaluate(pairs)
