"""A first pose from landmarks, and the faults that landmarks in a picture can have."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.spatial.transform import Rotation

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.noise import Normal, StudentT
from gpjax_mm.inference.terms import Params, Posterior
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.face import Linear
from gpjax_mm.likelihoods.photo.landmarks import ImageLandmarks, image_landmarks
from gpjax_mm.likelihoods.photo.views import USUAL_DISTANCE, FreeView, ViewPrior
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.template import FaceTemplate

LANDMARK_SD = 0.02  # Of the distance between the outer eye corners.
_RIGID_SDS = 2.0  # The mean face misses a person's landmarks by this many times more.
_YAWS, _PITCHES = np.radians([0, 40, -40, 80, -80, 130, -130, 180]), np.radians([20, -20])
_STEPS = 16
_USUAL_FOCAL, _FOCAL_SD, _KNOWN_FOCAL_SD = 1.5, 0.7, 0.1  # The first in picture diagonals.
FROM_BEHIND = -0.25  # The cosine of a turn that shows no face, about 105 degrees.
_BEHIND_MARGIN = 2.0
_LEAST_SPREAD = 3.0


class Start(NamedTuple):
    """The blocks of the pose, and the term of the landmarks that gave them."""

    pose: Params
    term: ImageLandmarks


def frontness(rotation: Float[Array | np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch"]:
    """The cosine between the way that the face looks and the way to the camera."""
    return Rotation.from_rotvec(np.array(rotation, float)).as_matrix()[..., 2, 2]


def camera_of(photo: Photo) -> tuple[FreeView, ViewPrior]:
    """The optical axis is taken to pass through the picture's centre."""
    focal = photo.focal or _USUAL_FOCAL * np.hypot(*photo.size)
    sd = _KNOWN_FOCAL_SD if photo.focal else _FOCAL_SD
    principal, log_focal, sd = on_device((np.divide(photo.size, 2), np.log(focal), sd))
    return FreeView(principal), ViewPrior(log_focal=log_focal, focal_sd=sd)


def start_from(template: FaceTemplate, photo: Photo, landmarks: Landmarks) -> Start:
    """The best pose of the mean face, out of starts from all around it."""
    landmarks = _checked(template, photo, landmarks)
    view, prior = camera_of(photo)
    points = template.face.landmarks
    own = np.asarray(points.mean)[[template.landmark_ids.index(name) for name in landmarks.ids]]
    guesses = [_guess(own, landmarks.points, yaw, pitch) for yaw in _YAWS for pitch in _PITCHES]
    starts = jax.tree.map(lambda *parts: np.array(parts, np.float32), *guesses)

    def term(scale: float) -> ImageLandmarks:
        sd = LANDMARK_SD * np.exp(scale)
        return image_landmarks(
            points, template.landmark_ids, landmarks, view, sd, StudentT(1.0, 8.0)
        )

    rough = term(np.median(starts["scale"]))
    still = Linear(points.mean, on_device(np.zeros((len(points.mean), 3, 0))))
    rigid = dataclasses.replace(rough, points=still, noise=Normal(_RIGID_SDS))
    poses, priors, fits = jax.device_get(compiled(_search)(prior, rigid, starts))
    priors, fits = np.nan_to_num([priors, fits], nan=-np.inf)
    turns = Rotation.from_rotvec(np.nan_to_num(poses["rotation"]).astype(float)).as_matrix()
    behind = turns[:, 2, 2] < FROM_BEHIND
    best, back = (np.argmax(np.where(side, priors + fits, -np.inf)) for side in (~behind, behind))
    # A reflection of the right points is what the face would show from behind.
    if behind[back] and (behind[best] or fits[back] > fits[best] + _BEHIND_MARGIN):
        if turns[back, 1, 1] < 0:
            raise InputError("the landmarks are upside down: y must count down from the top edge")
        raise InputError(
            "the landmarks are mirrored: left and right are swapped. They are the person's own, "
            "so the right eye is on the left of the picture"
        )
    pose = {name: block[best] for name, block in poses.items() if name != "shape"}
    return Start(pose, term(pose["scale"][0]))


def _checked(template: FaceTemplate, photo: Photo, landmarks: Landmarks) -> Landmarks:
    template.model.shape.landmarks_covering(landmarks)
    if landmarks.points[:, 2:].any():  # Some formats give points in a plane a z of zero.
        raise InputError("the landmarks are in 3D; give x and y in the picture's pixels")
    points, (width, height) = landmarks.points[:, :2], photo.size
    outside = ~np.all((points >= -1) & (points <= [width + 1, height + 1]), axis=1)
    if outside.any():
        names = ", ".join(repr(name) for name in np.array(landmarks.ids)[outside].tolist())
        raise InputError(
            f"the landmarks {names} lie outside the picture, which is {width} x {height} pixels "
            "as a viewer shows it"
        )
    if len(points) < 3:
        raise InputError(f"a pose takes at least 3 landmarks, and there are {len(points)}")
    if np.linalg.norm(points.std(axis=0)) < _LEAST_SPREAD:
        raise InputError(
            "the landmarks lie within a few pixels; give pixels, not shares of the size"
        )
    return Landmarks(landmarks.ids, points, landmarks.covariances[:, :2, :2])


def _guess(
    points: Float[np.ndarray, "k 3"], pixels: Float[np.ndarray, "k 2"], yaw: float, pitch: float
) -> dict[str, np.ndarray]:
    """Roll, scale and position by least squares, as complex numbers and without perspective."""
    turned = Rotation.from_euler("xy", [pitch, yaw]).apply(points) @ [1, 1j, 0]
    design = np.stack([turned, np.ones(len(turned))], axis=1)
    factor, shift = np.linalg.lstsq(design, pixels @ [1, -1j])[0]
    return {
        "rotation": Rotation.from_euler("xyz", [pitch, yaw, np.angle(factor)]).as_rotvec(),
        "position": np.array([shift.real, -shift.imag]),
        "scale": np.log([np.std(pixels @ [1, 1j]) / (np.std(turned) + 1e-6)]),
        "distance": np.array([USUAL_DISTANCE]),
        "shape": np.zeros(0),
    }


def _search(prior: ViewPrior, term: ImageLandmarks, starts: Params) -> tuple[Params, Array, Array]:
    def climb(start: Params) -> tuple[Params, Array, Array]:
        pose, _ = gauss_newton(Posterior((prior, term)), start, jnp.ones(_STEPS))
        return pose, prior(pose), term(pose)

    return jax.lax.map(climb, starts)
