"""Photographs with known landmarks, and their split into training and test people."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import gpjax_mm as mm
from gpjax_mm.detection import clutter
from gpjax_mm.detection.examples import Example
from gpjax_mm.detection.squares import Square, as_image

DATA = Path(os.environ["GPJAX_MM_DATA"]) / "data"
IDS = ("8", "33", "36", "39", "42", "45", "48", "51", "54", "57")
_LONDON = sorted(DATA.glob("face_photos/london_neutral/*.jpg"))
_PEOPLE = sorted({path.name[:3] for path in _LONDON})
# A third of the people and of the backgrounds is never trained on.
TEST = [path for path in _LONDON if path.name[:3] in _PEOPLE[::3]]
TRAINING = [path for path in _LONDON if path not in TEST]
OTHER_CAMERAS = sorted([*DATA.glob("face_photos/lisa/*.jpg"), *DATA.glob("face_photos/zoom/*.jpg")])
_BACKGROUNDS = sorted(DATA.glob("backgrounds/*.jpg"))
TEST_BACKGROUNDS = _BACKGROUNDS[::3]
TRAINING_BACKGROUNDS = [path for path in _BACKGROUNDS if path not in TEST_BACKGROUNDS]
CONDITIONS = ("plain", "moved", "rolled", "relit", "covered", "cluttered", "all")

# Rows of the London Set's own 189 points.
_HAIRLINE, _CROWN = list(range(134, 145)), list(range(148, 155))
_JAW = [109, 110, 111, *range(125, 134), 114, 113, 112]


def rgb(path):
    return np.asarray(Image.open(path).convert("RGB"))


def smiling(path):
    """The set's other photograph of this person, which has no points."""
    return next(DATA.glob(f"face_photos/london_smiling/{path.name[:3]}_*.jpg"))


def example(path):
    pixels, points = rgb(path), mm.read_landmarks(path.with_suffix(".json")).select(IDS).points
    if "london" not in path.parent.name:
        return Example(pixels, points)
    return labelled(pixels, points, outline_of(path))


def outline_of(path):
    return np.loadtxt(path.with_suffix(".tem"), skiprows=1, max_rows=189)


def labelled(pixels, points, outline):
    """With a cut-out and hair labels by rule, from the outline's points: model-labelled."""
    size = len(pixels)

    def inside(corners, blur=1):
        mask = Image.new("L", (size, size))
        ImageDraw.Draw(mask).polygon(np.ravel(corners).tolist(), 255)
        return np.asarray(mask.filter(ImageFilter.BoxBlur(blur)), np.float32) / 255

    face, band = (inside(outline[rows + _HAIRLINE[::-1]]) for rows in (_JAW, _CROWN))
    tones = pixels.astype(np.float32)
    is_wall = (np.ptp(tones, axis=2) < 14) & (tones.min(axis=2) > 165)
    feet = [[outline[157, 0] + 60, size], [outline[145, 0] - 60, size]]
    opacity = np.maximum(inside([*outline[145:158], *feet]) * ~is_wall, face)
    skin = np.median(tones[face > 0.5], axis=0)
    unlike = np.linalg.norm(tones - skin, axis=2) > 60
    above_brows = np.arange(size)[:, None] < outline[[135, 143], 1].mean() + 12
    hair = np.where(face > 0.5, 0.5 * (unlike & above_brows), 0.5 * opacity * unlike)
    return Example(pixels, points, opacity, np.where(band * opacity * unlike > 0.9, 1, hair))


def altered(source, condition, seed):
    """The example under one of the conditions, as pixels and the landmarks' pixels."""
    rng, (height, width, _) = np.random.default_rng(seed), source.pixels.shape
    if condition == "plain":
        return source.pixels, source.points
    scenery = [as_image(rgb(path)) for path in TEST_BACKGROUNDS]
    eyes, centre = np.linalg.norm(source.points[5] - source.points[2]), source.points.mean(axis=0)
    square, size = Square(width / 2, height / 2, max(width, height)), 640

    def has(name):
        return condition in (name, "all")

    if has("moved"):
        side = eyes * size / np.exp(rng.uniform(np.log(45), np.log(240)))
        square = Square(*(centre + rng.uniform(-1, 1, 2) * (side / 2 - 1.3 * eyes)), side)
    if has("rolled"):
        turn = np.radians(rng.uniform(-40, 40))
        offset = complex(square.x - centre[0], square.y - centre[1])
        offset *= np.exp(1j * turn)
        square = Square(centre[0] + offset.real, centre[1] + offset.imag, square.side, turn)

    def cut(values):
        return np.asarray(square.cut(as_image(values), size), np.float32) / 255

    def other():
        return np.asarray(clutter.backdrop(scenery, size, rng), np.float32) / 255

    picture, points = cut(source.pixels), size * square.places(source.points)
    shown = np.ones((height, width)) if source.opacity is None else source.opacity
    opacity = cut(np.dstack([shown if has("cluttered") else 0 * shown + 1] * 3))
    picture = opacity * picture + (1 - opacity) * (other() if has("cluttered") else 0.8)
    if has("covered"):
        around = Square(*points.mean(axis=0), 3.2 * eyes * size / square.side)
        share = around.paste(clutter.patch(256, rng), (size, size), size)[..., None]
        picture = share * other() + (1 - share) * picture
    return np.asarray(as_image(clutter.relit(picture, rng) if has("relit") else picture)), points


def error(found, truth):
    """The mean over the ten landmarks, as a share of the distance between the outer eye corners."""
    return np.linalg.norm(found - truth, axis=1).mean() / np.linalg.norm(truth[5] - truth[2])
