"""Train the forests that the package ships. It takes five minutes, and needs MediaPipe."""

import dataclasses

import numpy as np
from detection_data import (
    IDS,
    TRAINING,
    TRAINING_BACKGROUNDS,
    example,
    labelled,
    outline_of,
    rgb,
    smiling,
)
from photo_data import ict_model
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import photos
from gpjax_mm.detection.examples import Example
from gpjax_mm.detection.network_detector import VERTICES, NetworkDetector
from gpjax_mm.detection.squares import Square, as_image
from gpjax_mm.detection.training import train_detector
from gpjax_mm.io.detectors import write_detector
from gpjax_mm.io.networks import installed_networks, read_networks
from gpjax_mm.io.scans import Scan
from gpjax_mm.workflows.detection.choice import FORESTS
from gpjax_mm.workflows.detection.renders import rendered_examples
from gpjax_mm.workflows.detection.scan_views import Studio, looking_at

PARTNERS = [0, 1, 5, 4, 3, 2, 8, 7, 6, 9]


def mirrored(source):
    points = source.points[PARTNERS] * [-1, 1] + [source.pixels.shape[1], 0]
    return Example(source.pixels[:, ::-1], points, source.opacity[:, ::-1], source.hair[:, ::-1])


def bare(seed):
    """A head as it looks when a scan has no colours."""
    shape, rng = ict_model().shape, np.random.default_rng(seed)
    mesh = shape.mesh(rng.standard_normal(shape.rank))
    points = dataclasses.replace(shape, mean=mesh.vertices).at(shape.landmarks.select(IDS).points)[
        0
    ]
    axes = Rotation.from_euler("xy", rng.uniform(-1, 1, 2) * [25, 35], degrees=True).as_matrix()
    camera = looking_at(points.mean(axis=0), axes, 170.0)
    shot = Studio(Scan(mesh))(camera)
    return Example(
        shot.picture, np.asarray(camera.project(points)), 1.0 * np.isfinite(shot.footprint)
    )


def with_smile(path, neutral, networks):
    """Its points are model-labelled: the neutral ones, moved as Face Mesh sees them move."""
    pixels, rows = rgb(smiling(path)), VERTICES[[networks.ids.index(name) for name in IDS]]
    square = Square(*neutral.points.mean(axis=0), 2.4 * np.ptp(neutral.points[:, 0]))
    before, after = (
        networks.vertices(as_image(each), square)[0][rows] for each in (neutral.pixels, pixels)
    )
    points = neutral.points + after - before
    moved = Square.matching(square.places(neutral.points[:6]), points[:6])
    return labelled(pixels, points, moved.pixels(square.places(outline_of(path))))


if __name__ == "__main__":
    mm.enable_compilation_cache()
    photographs = [example(path) for path in TRAINING]
    networks = NetworkDetector(*read_networks(installed_networks()), forests=None)
    photographs += [with_smile(*pair, networks) for pair in zip(TRAINING, photographs, strict=True)]
    fitter = photos.PhotoFitter(ict_model(), samples=0)
    clicked = (mm.Landmarks(IDS, each.points) for each in photographs[: len(TRAINING) : 2])
    colours = [
        fitter(photos.Photo(e.pixels), c).colours
        for e, c in zip(photographs[::2], clicked, strict=False)
    ]
    renders = rendered_examples(photos.learn_colours(ict_model(), colours), IDS, 130)
    renders += [bare(seed) for seed in range(40)]
    bald = [render._replace(hair=0 * render.opacity) for render in renders]
    examples = [*photographs, *map(mirrored, photographs), *bald]
    examples = [examples[row] for row in np.random.default_rng(0).permutation(len(examples))]
    detector = train_detector(examples, IDS, [*map(rgb, TRAINING_BACKGROUNDS)], variants=4000)
    write_detector(FORESTS, dataclasses.replace(detector, ibug=True))
