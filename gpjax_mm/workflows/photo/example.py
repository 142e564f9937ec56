"""A procedural face model, and pictures of it with known answers: for the demo, docs and tests."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.images import Photo, as_bytes, write_image
from gpjax_mm.io.landmarks import write_landmarks
from gpjax_mm.io.models import write_model
from gpjax_mm.kernels import Gaussian, MirrorSymmetric
from gpjax_mm.models.anatomy import step
from gpjax_mm.models.approximation import low_rank_model
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.light import lamp
from gpjax_mm.rendering.render import render
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.colour_learning import learn_colours

# Places on the front of the head, in millimetres: x and y, and the reach along each.
_RELIEF = (
    ((0, -8, 9, 11), 19), ((0, 12, 7, 20), 11), ((12, -13, 7, 6), 8), ((32, 27, 17, 11), -9),
    ((30, 44, 24, 8), 4), ((0, -38, 22, 9), 7), ((0, -74, 22, 15), 13), ((45, -2, 18, 18), 4),
)  # fmt: skip
_PAINT = (
    ((0, -39, 25, 8), (0.68, 0.36, 0.35)), ((0, -39, 25, 1.8), (0.35, 0.15, 0.15)),
    ((32, 44, 19, 3.5), (0.3, 0.21, 0.16)), ((31, 27, 14, 5.5), (0.85, 0.83, 0.8)),
    ((31, 27, 5.5, 5.5), (0.17, 0.14, 0.13)), ((9, -18, 4, 2.5), (0.35, 0.2, 0.18)),
)  # fmt: skip
_LANDMARKS = {
    "8": (0, -88), "30": (0, -7), "33": (0, -21), "36": (-45, 27), "39": (-17, 27), "42": (17, 27),
    "45": (45, 27), "48": (-25, -39), "51": (0, -31), "54": (25, -39), "57": (0, -47),
}  # fmt: skip
_HALF_WIDTH, _HALF_HEIGHT, _DEPTH = 76.0, 108.0, 88.0
_GIVEN, _SIZE = ("36", "45", "30", "48", "54"), 384


class ExamplePhoto(NamedTuple):
    """The picture and five clicked landmarks, and then the truth."""

    photo: Photo
    landmarks: Landmarks
    true_landmarks: Landmarks
    true_mask: Bool[np.ndarray, "height width"]


def _blob(points: Float[np.ndarray, "n 3"], place: tuple[float, ...]) -> Float[np.ndarray, " n"]:
    """The squared distance from a place or its mirror image, in units of its reach."""
    x, y, across, along = place
    return ((np.abs(points[:, 0]) - x) / across) ** 2 + ((points[:, 1] - y) / along) ** 2


def _head(around: np.ndarray, up: np.ndarray) -> Float[np.ndarray, "n 3"]:
    girth = np.cos(up) ** 0.75
    axes = _HALF_WIDTH * girth * np.sin(around), _HALF_HEIGHT * np.sin(up), girth * np.cos(around)
    points = np.stack(axes, axis=1) * [1, 1, _DEPTH]
    points[:, 2] += sum(height * np.exp(-_blob(points, place)) for place, height in _RELIEF)
    return points


def example_face(rows: int = 64) -> FaceModel:
    """A mask in millimetres with shape, two expressions, colour, and some of the iBUG landmarks."""
    even = np.linspace(-1, 1, rows)
    up, around = np.meshgrid(
        *(top * (0.6 * even + 0.4 * even**3) for top in (1.5, 1.9)), indexing="ij"
    )
    corner = np.arange(rows**2).reshape(rows, rows)[:-1, :-1].reshape(-1, 1)
    triangles = (corner + np.array([0, 1, rows + 1, 0, rows + 1, rows])).reshape(-1, 3)
    mesh = Mesh(points := _head(around.ravel(), up.ravel()), triangles)
    x, y = np.array([*_LANDMARKS.values()]).T
    up = np.arcsin(y / _HALF_HEIGHT)
    landmarks = Landmarks([*_LANDMARKS], _head(np.arcsin(x / _HALF_WIDTH / np.cos(up) ** 0.75), up))
    kernel = MirrorSymmetric(Gaussian(3.0, 90.0) + Gaussian(1.5, 35.0))
    shape = low_rank_model(mesh, kernel, rank=24, landmarks=landmarks)

    smile = np.exp(-_blob(points, (27, -39, 16, 16)))[:, None] * (
        points * [0.08, 0, 0] + [0, 2.5, -1]
    )
    frown = np.exp(-_blob(points, (28, 46, 25, 12)))[:, None] * [0, -2.0, 0]
    expression = LowRankGP(mesh, 0 * points, np.stack([smile, frown], axis=2, dtype=np.float32))
    colours = np.tile([0.8, 0.6, 0.5], (len(points), 1))
    for place, paint in _PAINT:
        colours += step((1 - _blob(points, place)) / 0.25)[:, None] * (paint - colours)
    return learn_colours(FaceModel(shape, expression), [colours])


def example_photo(
    model: FaceModel,
    seed: int = 0,
    *,
    yaw: float = 20.0,
    distance: float = 700.0,
    covered: bool = True,
) -> ExamplePhoto:
    """A random face of `example_face`, turned by `yaw` degrees, and perhaps partly `covered`."""
    rng = np.random.default_rng(seed)
    drawn = {name: rng.standard_normal(part.rank) for name, part in model.parts.items()}
    mesh = model.mesh(drawn["shape"], drawn["expression"])
    turn = Rotation.from_euler("xyz", [5, yaw, -4], degrees=True).as_matrix()
    shift = np.array([0, 0, -distance]) - turn @ [0, 0, 80] * [0.5, 1, 1]
    camera = Camera(*jax.device_put((turn, shift, np.array(1.4 * distance), np.full(2, _SIZE / 2))))
    light = compiled(lamp)(np.array([rng.uniform(-0.8, 0.8), 0.4, 1.0]))
    albedo = model.parts["colour"].values(0.6 * drawn["colour"])
    size = (_SIZE, _SIZE)
    rendering = compiled(render)(mesh.vertices, mesh.triangles, albedo, camera, light, size)

    def pattern(colour: list[float], sd: float) -> np.ndarray:
        waves = ndimage.gaussian_filter(rng.standard_normal(size), sd, mode="wrap")
        return np.array(colour) * (1 + 0.2 * waves / waves.std())[..., None]

    y, x = np.indices(size) / _SIZE
    scarf = (np.hypot(x - 0.18, y - 0.78) < 0.27) & covered
    image = np.where(
        np.asarray(rendering.mask)[..., None], rendering.image, pattern([0.4, 0.5, 0.45], 14)
    )
    image = np.where(scarf[..., None], pattern([0.15, 0.25, 0.55], 3), image)
    image = ndimage.gaussian_filter(image, (0.6, 0.6, 0)) + 0.01 * rng.standard_normal(image.shape)

    known = model.shape.landmarks
    assert known is not None
    eye = replace(model.shape, mean=mesh.vertices).at(known.points)[0] @ turn.T + shift
    truth = Landmarks(known.ids, _SIZE / 2 + 1.4 * distance * eye[:, :2] / eye[:, 2:] * [-1, 1])
    clicked = Landmarks(_GIVEN, truth.select(_GIVEN).points + 2 * rng.standard_normal((5, 2)))
    return ExamplePhoto(Photo(as_bytes(image)), clicked, truth, np.asarray(rendering.mask) & ~scarf)


def write_photo_example(folder: Path) -> tuple[Path, Path, Path]:
    """Write a face model, a picture and its landmarks, and return their paths."""
    model = example_face()
    photo, landmarks, _, _ = example_photo(model)
    paths = folder / "face.h5", folder / "portrait.png", folder / "portrait.json"
    write_model(paths[0], model)
    write_image(paths[1], photo.pixels)
    write_landmarks(paths[2], landmarks)
    return paths
