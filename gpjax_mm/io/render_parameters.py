"""The render parameters of scalismo-faces (`.rps`), versions 1 to 4, in the terms of version 4."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from gpjax_mm.errors import InputError
from gpjax_mm.io.files import read_json, reading
from gpjax_mm.io.limits import MAX_TEXT_BYTES
from gpjax_mm.io.tables import write_json

RENDER_PARAMETER_SUFFIXES = (".rps",)

_VERSION_1_LIGHT_ORDER = (0, 2, 3, 1, 7, 5, 4, 6, 8)

Numbers = tuple[float, ...]
Points = Float[np.ndarray, "*batch 3"]


@dataclass(frozen=True)
class Placement:
    """Scaling, then pitch about x, yaw about y and roll about z in radians, then translation."""

    translation: Numbers
    pitch: float
    yaw: float
    roll: float
    scaling: float

    def rotation(self) -> Float[np.ndarray, "3 3"]:
        return Rotation.from_euler("xyz", [self.pitch, self.yaw, self.roll]).as_matrix()


@dataclass(frozen=True)
class Camera:
    """Looks along -z with y up. The principal point is in units where the image spans -1 to 1."""

    focal_length: float
    sensor_size: Numbers
    principal_point: Numbers
    near: float
    far: float
    orthographic: bool


@dataclass(frozen=True)
class DirectionalLight:
    ambient: Numbers
    diffuse: Numbers
    specular: Numbers
    direction: Numbers
    shininess: float


@dataclass(frozen=True)
class ColorTransform:
    gain: Numbers
    contrast: float
    offset: Numbers


@dataclass(frozen=True)
class RenderParameters:
    """A scene. The directional light is used only where there are no spherical harmonics."""

    version: str
    width: int
    height: int
    pose: Placement
    view: Placement
    camera: Camera
    spherical_harmonics: tuple[Numbers, ...]
    directional_light: DirectionalLight | None
    color_transform: ColorTransform
    shape: Numbers
    color: Numbers
    expression: Numbers
    model_uri: str

    def to_world(self, points: Points) -> Points:
        return self.pose.scaling * points @ self.pose.rotation().T + self.pose.translation

    def to_eye(self, points: Points) -> Points:
        return (self.to_world(points) - self.view.translation) @ self.view.rotation()

    def to_pixels(self, points: Points) -> Float[np.ndarray, "*batch 2"]:
        """From the top left corner, y down; the centre of the first pixel is (0.5, 0.5)."""
        eye, camera = self.to_eye(points), self.camera
        depth = camera.near if camera.orthographic else -eye[..., 2:]
        on_sensor = camera.focal_length * eye[..., :2] / depth
        normalised = 2 * on_sensor / camera.sensor_size + camera.principal_point
        return (1 + normalised * [1, -1]) * [self.width / 2, self.height / 2]


def read_render_parameters(path: str | Path) -> RenderParameters:
    with reading(path, "render parameter file", MAX_TEXT_BYTES) as file:
        scene = read_json(file)
        version = scene.get("version", "V1")
        upgrades = {"V1": _from_version_1, "V2.0": _from_version_2, "V3.0": _from_version_3}
        if version != "V4.0" and version not in upgrades:
            raise InputError(f"version {version!r} is not supported; V1 to V4.0 are")
        return _parse(upgrades[version](scene) if version in upgrades else scene, version)


def write_render_parameters(path: str | Path, scene: RenderParameters) -> None:
    """Write version 4."""
    camera, transform = scene.camera, scene.color_transform
    dark = (0.0, 0.0, 0.0)
    light = scene.directional_light or DirectionalLight(dark, dark, dark, (0.0, 0.0, 1.0), 10.0)
    fields = {
        "pose": asdict(scene.pose),
        "view": {key: value for key, value in asdict(scene.view).items() if key != "scaling"},
        "camera": {
            "focalLength": camera.focal_length,
            "sensorSize": camera.sensor_size,
            "principalPoint": camera.principal_point,
            **{key: getattr(camera, key) for key in ("near", "far", "orthographic")},
        },
        "environmentMap": {"coefficients": scene.spherical_harmonics},
        "directionalLight": asdict(light),
        "momo": {key: getattr(scene, key) for key in ("shape", "color", "expression")}
        | {"modelURI": scene.model_uri},
        "imageSize": {"width": scene.width, "height": scene.height},
        "colorTransform": {
            "gain": transform.gain,
            "colorContrast": transform.contrast,
            "offset": transform.offset,
        },
        "version": "V4.0",
    }
    write_json(path, fields)


def _from_version_1(scene: dict[str, Any]) -> dict[str, Any]:
    model, light = scene["morphableModel"], scene.get("sphericalHarmonicsLight") or []
    order = _VERSION_1_LIGHT_ORDER[: len(light)]
    changes = {
        "camera": scene["camera"] | {"principalPoint": scene["camera"]["principlePoint"]},
        "image": dict(zip(("height", "width"), scene["image"], strict=True)),
        "color": scene["color"] | {"colorContrast": scene["color"]["gamma"]},
        "illumination": {"coefficients": [light[index] for index in order] + light[len(order) :]},
        "renderObject": {
            "shape": model["shapeCoefficients"],
            "color": model["colorCoefficients"],
            "modelURI": model.get("modelURI", ""),
        },
    }
    if "directionalLight" in scene:
        changes["directionalLight"] = scene["directionalLight"] | {"shininess": model["shininess"]}
    return _from_version_2(scene | changes)


def _from_version_2(scene: dict[str, Any]) -> dict[str, Any]:
    camera, size = scene["camera"], scene["image"]
    x, y = camera["principalPoint"]
    width, height = _image_size(size)
    changes = {
        "imageSize": size,
        "colorTransform": scene["color"],
        "view": camera,
        "camera": camera | {"principalPoint": [2 * x / width, 2 * y / height]},
    }
    return _from_version_3(scene | changes)


def _from_version_3(scene: dict[str, Any]) -> dict[str, Any]:
    light = scene["illumination"]
    slot = "environmentMap" if "coefficients" in light else "directionalLight"
    return scene | {slot: light, "momo": scene["renderObject"]}


def _parse(scene: dict[str, Any], version: str) -> RenderParameters:
    camera, transform, model = scene["camera"], scene["colorTransform"], scene["momo"]
    harmonics = scene.get("environmentMap", {}).get("coefficients", [])
    light = scene.get("directionalLight")
    return RenderParameters(
        version,
        *_image_size(scene["imageSize"]),
        pose=_placement(scene["pose"]),
        view=_placement(scene["view"]),
        camera=Camera(
            focal_length=_number(camera["focalLength"]),
            sensor_size=_numbers(camera["sensorSize"], 2),
            principal_point=_numbers(camera["principalPoint"], 2),
            near=_number(camera["near"]),
            far=_number(camera["far"]),
            orthographic=bool(camera["orthographic"]),
        ),
        spherical_harmonics=tuple(_numbers(rgb, 3) for rgb in harmonics),
        directional_light=_directional_light(light) if light else None,
        color_transform=ColorTransform(
            gain=_numbers(transform["gain"], 3),
            contrast=_number(transform["colorContrast"]),
            offset=_numbers(transform["offset"], 3),
        ),
        shape=_numbers(model["shape"]),
        color=_numbers(model["color"]),
        expression=_numbers(model.get("expression", [])),
        model_uri=str(model.get("modelURI", "")),
    )


def _image_size(size: dict[str, Any]) -> tuple[int, int]:
    width, height = int(size["width"]), int(size["height"])
    if min(width, height) < 1:
        raise InputError(f"the image size {width} x {height} is not positive")
    return width, height


def _placement(fields: dict[str, Any]) -> Placement:
    pitch, yaw, roll = (_number(fields[angle]) for angle in ("pitch", "yaw", "roll"))
    translation = _numbers(fields["translation"], 3)
    return Placement(translation, pitch, yaw, roll, _number(fields.get("scaling", 1)))


def _directional_light(fields: dict[str, Any]) -> DirectionalLight:
    names = ("ambient", "diffuse", "specular", "direction")
    ambient, diffuse, specular, direction = (_numbers(fields[name], 3) for name in names)
    return DirectionalLight(ambient, diffuse, specular, direction, _number(fields["shininess"]))


def _number(value: Any) -> float:
    if not np.isfinite(number := float(value)):
        raise InputError("the file holds NaN or infinite values")
    return number


def _numbers(values: list[Any], count: int | None = None) -> Numbers:
    if not isinstance(values, list) or count not in (None, len(values)):
        raise InputError(f"{str(values)[:60]} is not a list of {count or 'any count of'} numbers")
    return tuple(map(_number, values))
