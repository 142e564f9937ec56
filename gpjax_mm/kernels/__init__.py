"""Covariance functions, closed under sum, product and scaling."""

from gpjax_mm.kernels.algebra import Kernel, KernelLike, as_kernel
from gpjax_mm.kernels.linear import Linear
from gpjax_mm.kernels.stationary import Gaussian, MultiScale

__all__ = ["Gaussian", "Kernel", "KernelLike", "Linear", "MultiScale", "as_kernel"]
