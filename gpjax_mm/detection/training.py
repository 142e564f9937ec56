"""Training all forests of a detector from examples (thesis appendix A)."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Real
from PIL import Image

from gpjax_mm.detection.boosting import grow, require_lightgbm
from gpjax_mm.detection.candidates import COVER_SPAN
from gpjax_mm.detection.channels import (
    CELL,
    COVER_CHANNELS,
    SHAPE_CHANNELS,
    Channels,
    cover_channels,
    shape_channels,
)
from gpjax_mm.detection.clutter import Generator, backdrop
from gpjax_mm.detection.examples import CONTEXT, Example, Variant, upright, usual_layout, varied
from gpjax_mm.detection.forest import Forest, Windows, all_cells
from gpjax_mm.detection.forest_detector import (
    COVER_CELLS,
    LANDMARK_CELLS,
    OBJECT_CELLS,
    ForestDetector,
)
from gpjax_mm.detection.squares import Square, as_image
from gpjax_mm.errors import InputError

VARIANTS = 3000
_REACH = 12  # Cells; no feature looks farther.
_SCENE_CELLS, _CONTEXT_CELLS = 48, 29


class _Samples(NamedTuple):
    """Cells of some channels, and whether each is what the forest is to find."""

    channels: Channels
    cells: Int[np.ndarray, "n 2"]
    labels: Bool[np.ndarray, " n"]


def train_detector(
    examples: Sequence[Example],
    ids: Sequence[str],
    backgrounds: Sequence[Real[np.ndarray, "h w 3"]] = (),
    *,
    variants: int = VARIANTS,
    seed: int = 0,
    progress: Callable[[float], object] = lambda share: None,
) -> ForestDetector:
    """`backgrounds` must not show the object. Time and memory grow with `variants`.

    The forest for hair is trained only if some examples have labels for it.
    """
    require_lightgbm()
    if len(ids) < 4:
        raise InputError(f"a detector needs at least 4 landmarks, and there are {len(ids)}")
    if not examples or any(np.shape(each.points) != (len(ids), 2) for each in examples):
        raise InputError(f"training needs examples, each with the pixels of {len(ids)} landmarks")
    rng, scenery = np.random.default_rng(seed), [*map(as_image, backgrounds)]
    layout = usual_layout(np.array([example.points for example in examples], float))
    sources = [(upright(each, layout), each.hair is not None) for each in examples[:variants]]
    made, hairy = [], []
    for number in range(variants):
        source, has_hair = sources[number % len(sources)]
        made.append(varied(source, scenery, rng, hairy=has_hair))
        hairy += made[-1:] * has_hair
        progress(0.3 / variants)

    trees = int(np.clip(variants // 16, 24, 192))
    whole = _whole(made, layout, scenery, 2 * trees, rng)
    progress(0.2)
    views = [_view(each, _missed(each, layout, 1.4, rng), LANDMARK_CELLS) for each in made]
    seen = [(shape_channels(image), points) for image, points, _ in views]
    marks = []
    for row in range(len(ids)):
        samples = [_about(channels, points, row, rng) for channels, points in seen]
        marks.append(_grown(samples, _features(SHAPE_CHANNELS, 4.5, 700, rng), trees // 2, 5))
        progress(0.4 / len(ids))
    cover = {}
    for layer, (name, pool) in enumerate({"hair": hairy, "occluder": made}.items()):
        views = (
            _view(each, _missed(each, layout, 0.7, rng).grown(COVER_SPAN), COVER_CELLS)
            for each in pool[: 2 * variants // 3]
        )
        if samples := [_covered(view, layer, rng) for view in views]:
            cover[name] = _grown(samples, _features(COVER_CHANNELS, 2.0, 250, rng), trees // 3, 6)
        progress(0.05)
    return ForestDetector(tuple(ids), layout, whole, tuple(marks), cover)


def _features(channels: int, sd: float, count: int, rng: Generator) -> Int[np.ndarray, "f 3"]:
    """Every channel at the cell itself, and random ones about it."""
    offsets = np.rint(sd * rng.standard_normal((count, 2))).clip(-_REACH, _REACH).astype(int)
    offsets[:channels] = 0
    return np.unique(np.column_stack([np.arange(count) % channels, offsets]), axis=0)


def _grown(
    samples: Sequence[_Samples], features: Int[np.ndarray, "f 3"], trees: int, depth: int
) -> Forest:
    values = [Windows.at(each.channels, each.cells, _REACH).read(features) for each in samples]
    labels = np.concatenate([each.labels for each in samples])
    return grow(features, np.concatenate(values), labels, trees, depth)


def _missed(
    variant: Variant, layout: Float[np.ndarray, "k 2"], error: float, rng: Generator
) -> Square:
    """Its square as the search would find it, with `error` 1 for the steps of its grid."""
    square = Square.matching(layout, variant.points)
    x, y, size, turn = (error * rng.uniform(-1, 1, 4) * [0.03, 0.03, 0.1, 0.28]).tolist()
    side = square.side
    return Square(square.x + x * side, square.y + y * side, side * (1 + size), square.angle + turn)


def _view(variant: Variant, square: Square, cells: int) -> Variant:
    """Its points and labels are in cells."""
    image, labels = square.cut(variant.image, CELL * cells), square.cut(variant.labels, cells)
    return Variant(image, cells * square.places(variant.points), labels)


def _about(
    channels: Channels, points: Float[np.ndarray, "k 2"], row: int, rng: Generator
) -> _Samples:
    """The landmark's cell, against cells near it, the other landmarks, and any cell at all."""
    size, own = channels.shape[1], points[row]
    near = own + rng.standard_normal((7, 2)) * np.array([0.3, 1, 2, 2, 2, 3, 4])[:, None]
    places = np.vstack([own, near, rng.choice(points, 2), rng.uniform(0, size, (4, 2))])
    cells = np.floor(places).clip(0, size - 1).astype(int)
    gaps = np.linalg.norm(cells + 0.5 - own, axis=1)
    clear = (gaps < 0.8) | (gaps > 1.3)
    return _Samples(channels, cells[clear, ::-1], gaps[clear] < 0.8)


def _covered(view: Variant, layer: int, rng: Generator) -> _Samples:
    """The background counts as no hair, and as neither for occluders, which look like it."""
    labels = np.asarray(view.labels).reshape(-1, 3) / 255
    on, off = labels[:, layer] > 0.7, labels[:, layer] < 0.2
    off &= (labels[:, 2] > 0.8) | (rng.random(len(off)) < 0.3 * (layer == 0))
    rows = np.r_[
        rng.permutation(np.flatnonzero(on))[:16], rng.permutation(np.flatnonzero(off))[:40]
    ]
    return _Samples(cover_channels(view.image), all_cells(COVER_CELLS, COVER_CELLS)[rows], on[rows])


def _whole(
    variants: Sequence[Variant],
    layout: Float[np.ndarray, "k 2"],
    scenery: Sequence[Image.Image],
    trees: int,
    rng: Generator,
) -> Forest:
    """Twice, the windows that a smaller forest mistakes join the negatives."""
    samples, middle = [], np.full((1, 2), _CONTEXT_CELLS // 2)
    for variant in variants:
        square = _missed(variant, layout, 1, rng)
        image = square.grown(_CONTEXT_CELLS / OBJECT_CELLS).cut(
            variant.image, CELL * _CONTEXT_CELLS
        )
        samples.append(_Samples(shape_channels(image), middle, np.ones(1, bool)))
    scenes = list(_scenes(variants[: len(variants) // 3], layout, scenery, rng))
    features = _features(SHAPE_CHANNELS, 5.0, 2400, rng)

    def negatives(channels: Channels, cells: np.ndarray) -> _Samples:
        return _Samples(channels, cells, np.zeros(len(cells), bool))

    samples += [negatives(channels, rng.choice(cells, 4)) for channels, cells in scenes]
    for size in (trees // 12, trees // 4):
        forest = _grown(samples, features, size, 4)
        for channels, cells in scenes:
            odds = forest.cascade(Windows.at(channels, cells, _REACH), 20)
            samples.append(negatives(channels, cells[np.argsort(-odds)[:4]]))
    return _grown(samples, features, trees, 4)


def _scenes(
    variants: Sequence[Variant],
    layout: Float[np.ndarray, "k 2"],
    scenery: Sequence[Image.Image],
    rng: Generator,
) -> Iterator[tuple[Channels, Int[np.ndarray, "n 2"]]]:
    """Channels with the cells that are not the object: backgrounds, and its parts and surrounds."""
    grid = all_cells(_SCENE_CELLS, _SCENE_CELLS)
    for variant in variants:
        yield shape_channels(backdrop(scenery, CELL * _SCENE_CELLS, rng)), grid
        true, zoom = Square.matching(layout, variant.points), np.exp(rng.uniform(-1.3, 0.7))
        cells = int(np.clip(CONTEXT * OBJECT_CELLS / zoom, OBJECT_CELLS, _SCENE_CELLS))
        turn = rng.uniform(-0.6, 0.6)
        square = true.grown(zoom * cells / OBJECT_CELLS)._replace(angle=true.angle + turn)
        own = all_cells(cells, cells)
        away = np.linalg.norm(own + 0.5 - cells / 2, axis=1) > 0.2 * OBJECT_CELLS
        is_wrong = away | (abs(np.log(zoom)) > 0.35)
        yield shape_channels(square.cut(variant.image, CELL * cells)), own[is_wrong]
