"""The report on one fitted photograph."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from gpjax_mm.likelihoods.photo.segmentation import CLASSES
from gpjax_mm.rendering.light import lamp
from gpjax_mm.report.chains import chain_section
from gpjax_mm.report.detections import detection_section
from gpjax_mm.report.pictures import Picture, address, over
from gpjax_mm.report.rendering import render
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.detection.findings import DetectedFit
from gpjax_mm.workflows.photo.result import CLASS_COLOURS, PORTRAIT_SIZE, PhotoFit
from gpjax_mm.workflows.photo.scenes import angles_of

COLUMNS = {"yaw": "Yaw", "pitch": "Pitch", "visible": "Share seen", "likeness": "Likeness"}
_BACKDROP = np.array([0.93, 0.94, 0.96])
_LAMPS = {"left": (-1.0, 0.3, 0.5), "above": (0.0, 1.0, 0.5), "right": (1.0, 0.3, 0.5)}
_YAWS, _DRAWS, _FAR = (-60, 0, 60), 6, 100.0


def photo_page(name: str, fit: PhotoFit) -> str:
    """One offline page: whether to trust the fit, its pictures, its landmarks and its chains."""
    seen = fit.window.cut(fit.photo.pixels, PORTRAIT_SIZE)
    seen = over(seen, fit.window.inside(PORTRAIT_SIZE)[..., None], _BACKDROP)
    best, labels = fit.best_portrait, fit.portrait_labels
    pictures = {
        "Photograph and landmarks": seen,
        "Overlay": over(best[..., :3], labels[..., :1], seen),
        "Model": over(best[..., :3], best[..., 3:], _BACKDROP),
        "Mask": over(labels @ CLASS_COLOURS, 0.5 * best[..., 3:], seen),
    }
    colours = (bytes(np.rint(255 * rgb).astype(np.uint8)).hex() for rgb in CLASS_COLOURS)
    return render(
        "photo.html",
        name=name,
        summary=fit.summary,
        pictures={title: address(picture) for title, picture in pictures.items()},
        classes=dict(zip(CLASSES, colours, strict=True)),
        views={title: address(_small(fit, blocks)) for title, blocks in _views(fit).items()},
        draws=[address(_small(fit, blocks)) for blocks in _draws(fit)],
        window=fit.window,
        landmarks=_landmarks(fit),
        detections=detection_section(fit) if isinstance(fit, DetectedFit) else None,
        section=chain_section(fit.draws),
    )


def _views(fit: PhotoFit) -> dict[str, dict[str, np.ndarray]]:
    """The blocks that light the face anew, or turn it."""
    skin = np.median(fit.colours, axis=0)
    model = np.median(np.asarray(fit.scene.face.albedo.mean), axis=0)
    exposure = skin / np.maximum(model, 0.05) * max(1, 0.55 / max(skin.max(), 0.05))

    def light(direction: tuple[float, ...]) -> np.ndarray:
        return np.ravel(np.asarray(compiled(lamp)(np.array(direction), 0.8, 0.35)) * exposure)

    views = {f"Lit from {side}": {"light": light(toward)} for side, toward in _LAMPS.items()}
    for yaw in _YAWS:
        views[f"Yaw {yaw}°"] = _turned(fit, yaw) | {"light": light((0.2, 0.4, 1.0))}
    return views


def _turned(fit: PhotoFit, yaw: float) -> dict[str, np.ndarray]:
    """A pose that fills the window, seen from far away."""
    turn = Rotation.from_euler("y", yaw, degrees=True)
    flat = turn.apply(np.array(fit.scene.face.vertices.mean))[:, :2] * [1, -1]
    scale = 0.85 * fit.window.side / np.ptp(flat, axis=0).max()
    middle = scale * (flat.min(axis=0) + flat.max(axis=0)) / 2
    return {
        "rotation": turn.as_rotvec(),
        "position": fit.window.origin + fit.window.side / 2 - middle,
        "scale": np.log([scale]),
        "distance": np.log([_FAR]),
    }


def _draws(fit: PhotoFit) -> list[dict[str, np.ndarray]]:
    """Each in the photograph's pose and then from the side, where a picture says least."""
    chains, length, _ = fit.draws.blocks["shape"].shape
    places = np.linspace(0, chains * length - 1, _DRAWS // 2).astype(int)
    blocks = fit.draws.blocks.items()
    drawn = [{name: block[divmod(at, length)] for name, block in blocks} for at in places]
    yaw = angles_of(
        Rotation.from_rotvec(np.asarray(fit.params["rotation"], np.float64)).as_matrix()
    )[0]
    side = _views(fit)["Yaw 0°" if abs(yaw) > np.pi / 4 else f"Yaw {_YAWS[-1]}°"]
    return drawn + [each | side for each in drawn]


def _small(fit: PhotoFit, blocks: dict[str, np.ndarray]) -> Picture:
    portrait = fit.portrait(**blocks)
    picture = over(portrait[..., :3], portrait[..., 3:], _BACKDROP)
    return np.mean([picture[row::2, column::2] for row in (0, 1) for column in (0, 1)], axis=0)


def _landmarks(fit: PhotoFit) -> list[dict[str, Any]]:
    """Each with the half axes and the tilt of its 90% ellipse."""
    if (found := fit.landmarks) is None:
        return []
    variances, axes = np.linalg.eigh(found.covariances)
    tilts, variances = np.degrees(np.arctan2(axes[:, 1, 0], axes[:, 0, 0])), variances.clip(0)
    return [
        {
            "id": name,
            "point": point,
            "sd": each.sum() ** 0.5,
            "radii": (4.605 * each) ** 0.5,
            "tilt": tilt,
        }
        for name, point, each, tilt in zip(found.ids, found.points, variances, tilts, strict=True)
    ]
