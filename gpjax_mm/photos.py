"""The public names for photos."""

from gpjax_mm.io.images import Photo, read_image, write_image
from gpjax_mm.io.landmarks import read_pixel_landmarks
from gpjax_mm.io.meshes import read_vertex_colours
from gpjax_mm.io.models import read_face_model
from gpjax_mm.io.render_parameters import read_render_parameters, write_render_parameters
from gpjax_mm.likelihoods.photo.colours import constant_background, histogram_background
from gpjax_mm.likelihoods.photo.landmarks import image_landmarks
from gpjax_mm.likelihoods.photo.light import LightPrior
from gpjax_mm.likelihoods.photo.pixels import CollectivePixels, IndependentPixels
from gpjax_mm.likelihoods.photo.proposals import LightRegression, block_walk
from gpjax_mm.likelihoods.photo.views import CalibratedView, FreeView
from gpjax_mm.models.face import FaceModel
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.light import ColourTransform, lamp
from gpjax_mm.rendering.raster import rasterise
from gpjax_mm.rendering.render import render
from gpjax_mm.report.photo_page import photo_page
from gpjax_mm.workflows.photo.colour_learning import learn_colours
from gpjax_mm.workflows.photo.example import example_face, example_photo
from gpjax_mm.workflows.photo.files import save_photo_fit
from gpjax_mm.workflows.photo.fitter import PhotoFitter, fit_photo
from gpjax_mm.workflows.photo.result import PhotoFit
from gpjax_mm.workflows.photo.scenes import render_scene
from gpjax_mm.workflows.photo.template import prepare_face

__all__ = [
    "CalibratedView",
    "Camera",
    "CollectivePixels",
    "ColourTransform",
    "FaceModel",
    "FreeView",
    "IndependentPixels",
    "LightPrior",
    "LightRegression",
    "Photo",
    "PhotoFit",
    "PhotoFitter",
    "block_walk",
    "constant_background",
    "example_face",
    "example_photo",
    "fit_photo",
    "histogram_background",
    "image_landmarks",
    "lamp",
    "learn_colours",
    "photo_page",
    "prepare_face",
    "rasterise",
    "read_face_model",
    "read_image",
    "read_pixel_landmarks",
    "read_render_parameters",
    "read_vertex_colours",
    "render",
    "render_scene",
    "save_photo_fit",
    "write_image",
    "write_render_parameters",
]
