from . import detectors, photos, volumes
from .errors import InputError
from .geometry.closest_point import Surface, closest_points, prepare_surface, stack
from .geometry.landmarks import Landmarks
from .geometry.locate import locate
from .geometry.mesh import Mesh
from .geometry.simplify import simplify
from .inference.checking import check_proposal
from .inference.composition import as_prior, fix, free, named, shares, temper
from .inference.diagnostics import ess, rhat
from .inference.laplace import Laplace, laplace
from .inference.metropolis import MHState, mh_init, mh_run, mh_step
from .inference.noise import GemanMcClure, Normal, OutlierMixture, StudentT
from .inference.noise_scale import infer_noise
from .inference.numpyro_kernel import MetropolisHastings, ParallelTempering
from .inference.numpyro_terms import constrain, numpyro_model, numpyro_term, unconstrain
from .inference.optimise import maximize
from .inference.proposals.base import AbstractStep, Part
from .inference.proposals.closest_point import closest_point_proposal
from .inference.proposals.combinators import mixture, on_blocks, sequence
from .inference.proposals.crank_nicolson import crank_nicolson, prior_draw
from .inference.proposals.data_driven import data_driven
from .inference.proposals.filtering import filtered
from .inference.proposals.icp import icp
from .inference.proposals.langevin import langevin
from .inference.proposals.norm_scaling import norm_scaling
from .inference.proposals.random_walk import random_walk
from .inference.proposals.rotation import rotation_walk
from .inference.residuals import LeastSquares, StandardNormal
from .inference.summary import summarise
from .inference.tempering import Ladder
from .inference.terms import Posterior
from .io.landmarks import read_landmarks, write_landmarks
from .io.meshes import read_mesh, write_mesh
from .io.models import read_model, write_model
from .kernels import (
    Anisotropic,
    BSpline,
    ChangePoint,
    Constant,
    Gaussian,
    HalfSpace,
    Kernel,
    Linear,
    Mask,
    MirrorSymmetric,
    MultiScale,
    MultiScaleBSpline,
    SampleCovariance,
    ThinPlateSpline,
    VertexField,
    Warped,
    Wendland,
    localised,
)
from .likelihoods.coarse_model import coarse_model
from .likelihoods.curves import curve
from .likelihoods.landmarks import landmarks
from .likelihoods.pose import pose, posed_vertices
from .likelihoods.prior import prior
from .likelihoods.surface import surface
from .models.approximation import approximation_error, low_rank_model
from .models.augmentation import augment, localise
from .models.free_form import free_form_model
from .models.generic import generic_kernel, generic_model
from .models.learning import learn_hyperparameters
from .models.low_rank import LowRankGP
from .models.metrics import compactness, generalisation, specificity
from .models.pca import pca_model, pca_of_values
from .models.regions import fading_weights
from .workflows.compilation import enable_compilation_cache
from .workflows.surface.align import align
from .workflows.surface.example import example_bone
from .workflows.surface.files import save_fit
from .workflows.surface.fit import fit
from .workflows.surface.fit_many import fit_many
from .workflows.surface.fitter import SurfaceFitter, fit_surface
from .workflows.surface.measurement import area, volume
from .workflows.surface.partial_fit import align_part
from .workflows.surface.template import prepare_model

__all__ = [
    "AbstractStep",
    "Anisotropic",
    "BSpline",
    "ChangePoint",
    "Constant",
    "Gaussian",
    "GemanMcClure",
    "HalfSpace",
    "InputError",
    "Kernel",
    "Ladder",
    "Landmarks",
    "Laplace",
    "LeastSquares",
    "Linear",
    "LowRankGP",
    "MHState",
    "Mask",
    "Mesh",
    "MetropolisHastings",
    "MirrorSymmetric",
    "MultiScale",
    "MultiScaleBSpline",
    "Normal",
    "OutlierMixture",
    "ParallelTempering",
    "Part",
    "Posterior",
    "SampleCovariance",
    "StandardNormal",
    "StudentT",
    "Surface",
    "SurfaceFitter",
    "ThinPlateSpline",
    "VertexField",
    "Warped",
    "Wendland",
    "align",
    "align_part",
    "approximation_error",
    "area",
    "as_prior",
    "augment",
    "check_proposal",
    "closest_point_proposal",
    "closest_points",
    "coarse_model",
    "compactness",
    "constrain",
    "crank_nicolson",
    "curve",
    "data_driven",
    "detectors",
    "enable_compilation_cache",
    "ess",
    "example_bone",
    "fading_weights",
    "filtered",
    "fit",
    "fit_many",
    "fit_surface",
    "fix",
    "free",
    "free_form_model",
    "generalisation",
    "generic_kernel",
    "generic_model",
    "icp",
    "infer_noise",
    "landmarks",
    "langevin",
    "laplace",
    "learn_hyperparameters",
    "localise",
    "localised",
    "locate",
    "low_rank_model",
    "maximize",
    "mh_init",
    "mh_run",
    "mh_step",
    "mixture",
    "named",
    "norm_scaling",
    "numpyro_model",
    "numpyro_term",
    "on_blocks",
    "pca_model",
    "pca_of_values",
    "photos",
    "pose",
    "posed_vertices",
    "prepare_model",
    "prepare_surface",
    "prior",
    "prior_draw",
    "random_walk",
    "read_landmarks",
    "read_mesh",
    "read_model",
    "rhat",
    "rotation_walk",
    "save_fit",
    "sequence",
    "shares",
    "simplify",
    "specificity",
    "stack",
    "summarise",
    "surface",
    "temper",
    "unconstrain",
    "volume",
    "volumes",
    "write_landmarks",
    "write_mesh",
    "write_model",
]
