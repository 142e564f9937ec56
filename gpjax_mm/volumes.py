"""The public names for volumes."""

from gpjax_mm.geometry.volume import Grid, Volume
from gpjax_mm.geometry.warp import Warp
from gpjax_mm.inference.matrix_free import Diagonal
from gpjax_mm.inference.optimise import climb
from gpjax_mm.inference.proposals.hamiltonian import hamiltonian
from gpjax_mm.io.volumes import read_labels, read_volume, read_warp, write_volume, write_warp
from gpjax_mm.likelihoods.volume.folding import unfolded
from gpjax_mm.likelihoods.volume.intensity import (
    cross_correlation,
    mutual_information,
    squared_difference,
)
from gpjax_mm.likelihoods.volume.landmarks import landmark_pairs
from gpjax_mm.models.volume import dense_model, separable_model
from gpjax_mm.workflows.volume.example import example_head
from gpjax_mm.workflows.volume.fusion import Atlas, fuse
from gpjax_mm.workflows.volume.labels import LabelTransfer
from gpjax_mm.workflows.volume.problem import default_kernel
from gpjax_mm.workflows.volume.registration import Registration, register
from gpjax_mm.workflows.volume.uncertainty import Uncertainty, uncertainty

__all__ = [
    "Atlas",
    "Diagonal",
    "Grid",
    "LabelTransfer",
    "Registration",
    "Uncertainty",
    "Volume",
    "Warp",
    "climb",
    "cross_correlation",
    "default_kernel",
    "dense_model",
    "example_head",
    "fuse",
    "hamiltonian",
    "landmark_pairs",
    "mutual_information",
    "read_labels",
    "read_volume",
    "read_warp",
    "register",
    "separable_model",
    "squared_difference",
    "uncertainty",
    "unfolded",
    "write_volume",
    "write_warp",
]
