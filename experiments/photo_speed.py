"""Time to an image error, against the thesis's filtered block walk. compare.py runs it."""

import time
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
from comparison import Row, record
from photo_data import DATA, FIVE, ict_model

import gpjax_mm as mm
from gpjax_mm import photos
from gpjax_mm.inference.metropolis import mh_init, mh_run
from gpjax_mm.likelihoods.photo.pixels import differences
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.photo.climb import Settings, climb
from gpjax_mm.workflows.photo.start import start_from
from gpjax_mm.workflows.photo.trial import FIRST_ROUNDS, LATER_ROUNDS, set_scene

PICTURES = ["london_neutral/101_03", "london_neutral/120_03", "lisa/lisa2"]
STEPS, PIECE = 10_000, 50
METHOD = """Wall time to the lowest image error that both reach, from the same pose and light, on
three of the [photographs](photographs.md#real-photographs). The thesis's filtered block walk takes
10,000 steps on our renderer, adapts its step sizes, and is given our final mask."""


@eqx.filter_jit
def image_error(scene, params, weights):
    residuals, covered = differences(scene.face, scene.view, scene.canvas, params)
    weights = weights * covered
    return ((weights * (residuals**2).mean(axis=2)).sum() / weights.sum()) ** 0.5


def ours(scene, estimate, settings):
    """Seconds and parameters after each round."""
    path, began = [], time.perf_counter()
    for one in FIRST_ROUNDS + LATER_ROUNDS:
        estimate = jax.block_until_ready(climb(scene, estimate, [one], settings))
        path.append((time.perf_counter() - began, estimate.params))
    return path, estimate


def thesis(scene, estimate, visible, steps):
    """It is given our final mask, and its step sizes adapt throughout."""
    pixels = photos.IndependentPixels(
        scene.face, scene.view, scene.canvas._replace(visible=visible)
    )
    cheap = scene.terms + estimate.light_prior
    light = photos.LightRegression(pixels, estimate.light_prior)
    proposal = photos.block_walk(estimate.params, light, cheap)
    state = mh_init(cheap + pixels, proposal, jax.random.key(0), estimate.params, steps)
    path, began = [], time.perf_counter()
    for _ in range(steps // PIECE):
        state = jax.block_until_ready(compiled(mh_run)(cheap + pixels, proposal, state, PIECE)[0])
        path.append((time.perf_counter() - began, state.best_params))
    return path


def first_at(path, errors, target):
    reached = np.flatnonzero(errors <= target)
    return path[reached[0]][0] if len(reached) else np.inf


@single_threaded_blas()
def compare(template, name):
    file = DATA / f"face_photos/{name}.jpg"
    photo, clicked = photos.read_image(file), mm.read_landmarks(file.with_suffix(".json"))
    pose, term = start_from(template, photo, clicked.select(FIVE))
    _, scene, start = set_scene(template, photo, pose, [term])
    _, final = ours(scene, start, Settings())
    visible, weights = final.labels[..., 0].clip(0.05, 0.95), final.labels[..., 0] * final.inner
    thesis(scene, start, visible, PIECE)
    paths = {
        "default": ours(scene, start, Settings())[0],
        "thesis": thesis(scene, start, visible, STEPS),
    }
    errors = {
        key: np.array([image_error(scene, params, weights) for _, params in path])
        for key, path in paths.items()
    }
    target = max(each.min() for each in errors.values())
    seconds = (first_at(paths[key], errors[key], target) for key in paths)
    job = f"image error {target:.3f} on {Path(name).name}"
    return Row(job, "the thesis's chain", *seconds)


if __name__ == "__main__":
    mm.enable_compilation_cache()
    prepared = photos.prepare_face(ict_model())
    record("photographs", [compare(prepared, picture) for picture in PICTURES], METHOD)
