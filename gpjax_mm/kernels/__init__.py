"""Covariance functions, closed under sum, product and scaling."""

from gpjax_mm.kernels.algebra import Kernel, KernelLike, as_kernel
from gpjax_mm.kernels.directional import Anisotropic, MirrorSymmetric, Warped
from gpjax_mm.kernels.fields import HalfSpace, VertexField
from gpjax_mm.kernels.learned import BasisKernel, SampleCovariance, localised
from gpjax_mm.kernels.linear import Linear
from gpjax_mm.kernels.splines import BSpline, MultiScaleBSpline, ThinPlateSpline
from gpjax_mm.kernels.stationary import Constant, Gaussian, MultiScale, Wendland
from gpjax_mm.kernels.varying import ChangePoint, Mask

__all__ = [
    "Anisotropic",
    "BSpline",
    "BasisKernel",
    "ChangePoint",
    "Constant",
    "Gaussian",
    "HalfSpace",
    "Kernel",
    "KernelLike",
    "Linear",
    "Mask",
    "MirrorSymmetric",
    "MultiScale",
    "MultiScaleBSpline",
    "SampleCovariance",
    "ThinPlateSpline",
    "VertexField",
    "Warped",
    "Wendland",
    "as_kernel",
    "localised",
]
