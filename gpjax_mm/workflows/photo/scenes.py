"""Between our camera and light and the render parameters of scalismo-faces."""

import jax
import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from gpjax_mm.errors import InputError
from gpjax_mm.io import render_parameters as rps
from gpjax_mm.models.face import FaceModel
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.light import ColourTransform, harmonics
from gpjax_mm.rendering.render import Rendering, render
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.template import prepare_face

_SENSOR_DIAGONAL = float(np.hypot(36, 24))


def angles_of(rotations: Float[np.ndarray, "*batch 3 3"]) -> Float[np.ndarray, "*batch 3"]:
    """Yaw, pitch and roll in radians, with rotation = Rz(roll) Ry(yaw) Rx(pitch).

    Of the two solutions this is the one with a pitch within a quarter turn, so that the yaw passes
    smoothly through a profile.
    """
    sign = np.where(rotations[..., 2, 2] < 0, -1, 1)
    (x, y, z), (a, b) = np.moveaxis(rotations[..., 2, :], -1, 0), rotations.T[0, :2]
    yaw, pitch = np.arctan2(-x, sign * np.hypot(y, z)), np.arctan2(sign * y, sign * z)
    return np.stack([yaw, pitch, np.arctan2(sign * b.T, sign * a.T)], axis=-1)


def scene_of(
    camera: Camera, size: tuple[int, int], params: dict[str, np.ndarray], contrast: float = 1.0
) -> rps.RenderParameters:
    """`camera` sees the model in its own frame, with its axis through the picture's centre."""
    yaw, pitch, roll = angles_of(np.asarray(camera.rotation, float)).tolist()
    pixel, depth = _SENSOR_DIAGONAL / float(np.hypot(*size)), -float(camera.translation[2])

    def numbers(values: np.ndarray | jax.Array | tuple) -> rps.Numbers:
        return tuple(np.asarray(values, float).tolist())

    sensor, reach = numbers(np.multiply(size, pixel)), (abs(depth) / 100, abs(depth) * 100)
    return rps.RenderParameters(
        "V4.0",
        *size,
        pose=rps.Placement(numbers(camera.translation), pitch, yaw, roll, 1.0),
        view=rps.Placement((0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 1.0),
        camera=rps.Camera(float(camera.focal) * pixel, sensor, (0.0, 0.0), *reach, False),
        spherical_harmonics=tuple(map(numbers, params["light"].reshape(9, 3))),
        directional_light=None,
        color_transform=rps.ColorTransform((1.0, 1.0, 1.0), contrast, (0.0, 0.0, 0.0)),
        shape=numbers(params["shape"]),
        color=numbers(params["colour"]),
        expression=numbers(params.get("expression", ())),
        model_uri="",
    )


def camera_in(scene: rps.RenderParameters) -> Camera:
    """The camera that sees the model's own coordinates, times the pose's scaling."""
    if scene.camera.orthographic:
        raise InputError("the scene's camera is orthographic; only a pinhole camera is supported")
    size, lens = np.array([scene.width, scene.height]), scene.camera
    fields = (
        scene.view.rotation().T @ scene.pose.rotation(),
        scene.to_eye(np.zeros(3)),
        lens.focal_length * size / lens.sensor_size,
        (1 + np.multiply(lens.principal_point, [1, -1])) * size / 2,
    )
    return Camera(*jax.device_put(fields))


def light_in(scene: rps.RenderParameters) -> Float[np.ndarray, "9 3"]:
    """The harmonics, turned from the world's frame into the camera's."""
    given = np.reshape(scene.spherical_harmonics, (-1, 3))[:9]
    if not len(given):
        raise InputError(
            "the scene has a directional light; only spherical harmonics are supported"
        )
    normals = Rotation.random(32, np.random.default_rng(0)).as_matrix()[:, 0]
    turned = np.stack([normals, normals @ scene.view.rotation().T])
    eye, world = np.asarray(compiled(harmonics)(turned))
    return np.linalg.lstsq(eye, world[:, : len(given)] @ given)[0]


def render_scene(model: FaceModel, scene: rps.RenderParameters) -> Rendering:
    """The picture that render parameters describe. Each size of picture is compiled anew."""
    mesh, colour = model.mesh(scene.shape, scene.expression), model.colour
    colour = colour or prepare_face(model).model.parts["colour"]
    given = scene.color_transform
    transform = ColourTransform(*map(np.asarray, (given.gain, given.contrast, given.offset)))
    surface = scene.pose.scaling * mesh.vertices, mesh.triangles, colour.values(scene.color)
    size = scene.height, scene.width
    return compiled(render)(*surface, camera_in(scene), light_in(scene), size, transform)
