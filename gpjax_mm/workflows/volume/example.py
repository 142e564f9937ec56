"""Synthetic heads with known labels, for the demo, the docs and the tests."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.volume import Grid, Volume, transformed
from gpjax_mm.io.volumes import write_volume

_RADII = np.array([62.0, 78.0, 58.0])
# Inner parts: centre and radii in millimetres, and brightness.
_PARTS = (
    ((-14, 6, 8), (8, 26, 11), 0.2),
    ((14, 6, 8), (8, 26, 11), 0.2),
    ((-24, -8, -16), (11, 14, 10), 0.6),
    ((24, -8, -16), (11, 14, 10), 0.6),
    ((0, -46, -24), (24, 14, 13), 0.45),
)


def example_map(seed: int, points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
    """Where the points of one individual lie in individual zero."""
    if not seed:
        return points
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 0.035, (3, 12)), rng.uniform(0, 2 * np.pi, 12)
    bent = points + np.sin(points @ waves + phases) @ rng.normal(0, 1.3, (12, 3))
    turn = Rotation.from_rotvec(rng.normal(0, 0.07, 3)).as_matrix()
    return (bent * rng.normal(1, 0.03, 3)) @ turn.T + rng.normal(0, 3, 3)


def example_head(seed: int = 0, *, spacing: float = 5.0) -> tuple[Volume, Volume]:
    """An image and its labels: a folded rind around a bright core, with five parts inside."""
    x, y, z = (int(count) for count in np.ceil(2.7 * _RADII / spacing))
    affine = np.diag([spacing, spacing, spacing, 1.0])
    affine[:3, 3] = -Grid((x, y, z), affine).centre
    points = example_map(seed, transformed(affine, np.moveaxis(np.indices((x, y, z)), 0, 3)))
    radius = np.linalg.norm(points / _RADII, axis=3)
    folds = np.sin(points / 7 + [0.5, 1.0, 2.0]).sum(axis=3)
    labels = (radius < 1).astype(np.uint8) + (radius < 0.76 + 0.07 * folds.clip(-3, 2.5))
    for label, (centre, radii, _) in enumerate(_PARTS, 3):
        labels[np.linalg.norm((points - centre) / radii, axis=3) < 1] = label
    brightness = np.array([0, 0.55, 1.0, *(part[2] for part in _PARTS)])
    image = ndimage.gaussian_filter(brightness[labels] * (1 + 0.04 * folds), 2.5 / spacing)
    image += np.random.default_rng(seed).normal(0, 0.015, image.shape) * (labels > 0)
    return Volume(np.rint(1000 * image).astype(np.int16), affine), Volume(labels, affine)


def write_example(folder: Path) -> tuple[Path, Path, Path]:
    """Write a subject, an atlas and the atlas's labels, and return their paths."""
    subject, atlas, labels = (folder / f"{n}.nii.gz" for n in ("subject", "atlas", "atlas_labels"))
    for path, volume in zip(
        (subject, atlas, labels), (example_head(1)[0], *example_head()), strict=True
    ):
        write_volume(path, volume)
    return subject, atlas, labels
