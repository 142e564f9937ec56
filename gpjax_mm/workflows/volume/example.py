"""Synthetic heads with known labels, for the demo, the docs and the tests."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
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
    folds = np.sin(points / 6 + [0.5, 1.0, 2.0]).sum(axis=3)
    # Each region's depth below its surface, in millimetres, and its brightness.
    regions = [(65 * (1 - radius), 0.55), (65 * (0.76 + 0.07 * folds - radius), 1.0)]
    for centre, radii, brightness in _PARTS:
        depth = min(radii) * (1 - np.linalg.norm((points - centre) / radii, axis=3))
        regions.append((depth, brightness))
    image, labels = np.zeros(radius.shape), np.zeros(radius.shape, np.uint8)
    for label, (depth, brightness) in enumerate(regions, 1):
        image += np.clip(0.5 + depth / (1.5 * spacing), 0, 1) * (brightness - image)
        labels[depth > 0] = label
    image *= 1 + 0.06 * folds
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
