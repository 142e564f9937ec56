"""A shape model to explore, with a slider for each mode."""

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.modes import modes_within, spectrum
from gpjax_mm.report.charts import Chart, Series, chart
from gpjax_mm.report.packing import pack_floats
from gpjax_mm.report.rendering import render
from gpjax_mm.report.scene import (
    MAX_TRIANGLES,
    ViewFrame,
    colour_scale,
    colouring,
    display_mesh,
    nearest_vertices,
)

MODE_BYTES = 8_500_000
# Three 16-bit coordinates in base64, and the markup of a slider.
BYTES_PER_VECTOR = 8
BYTES_PER_SLIDER = 400
# Below this a shape loses its features, so modes are dropped instead.
MIN_TRIANGLES = 4_000


def model_page(name: str, model: LowRankGP) -> str:
    """One offline page of at most about 10 MB, with the modes in order of their variance."""
    if model.dim != 3 or not len(model.reference.triangles):
        raise InputError(f"{name}: only a model of 3D surfaces can be shown as a page")
    mean, basis = model.reference.with_vertices(model.mean), np.asarray(model.basis)
    variances, rotation = spectrum(basis, model.reference.vertex_weights())
    total = variances.sum()
    # A slider is one of the model's own coefficients, which need not be a principal mode.
    shares = rotation**2 @ (variances / total)
    order = np.argsort(-shares, kind="stable")

    anchors, landmarks = _anchored_landmarks(model)
    display = display_mesh(mean, _affordable_triangles(model.rank, len(anchors)))
    rows = np.concatenate([display.source, anchors])
    modes = order[: MODE_BYTES // (len(rows) * BYTES_PER_VECTOR + BYTES_PER_SLIDER)]
    displayed_basis = basis[rows]
    sd = np.sqrt(model.vertex_variances()[display.source])

    frame = ViewFrame.around(display.mesh)
    scene = {
        "mean": frame.pack(display.mesh),
        "landmarks": frame.points(landmarks).ravel().tolist(),
        "modes": [pack_floats(frame.vectors(displayed_basis[:, :, mode])) for mode in modes],
        "sd": colouring(sd),
        "displacementScale": colour_scale(2 * sd),
        "radius": frame.radius,
    }
    return render(
        "model.html",
        name=name,
        model=model,
        scene=scene,
        reduced=display.reduced,
        landmark_ids=model.landmarks.ids if model.landmarks else (),
        modes=[(mode + 1, shares[mode]) for mode in modes],
        shown_share=shares[modes].sum(),
        typical_sd=np.sqrt(total),
        modes_for_95=min(model.rank, modes_within(variances, total, 0.05)),
        variance_chart=_variance_chart(variances / total),
    )


def _affordable_triangles(rank: int, landmarks: int) -> int:
    vertices = (MODE_BYTES // max(rank, 1) - BYTES_PER_SLIDER) // BYTES_PER_VECTOR - landmarks
    # A closed surface has two triangles a vertex; an open one has fewer.
    return int(np.clip(1.8 * vertices, MIN_TRIANGLES, MAX_TRIANGLES))


def _anchored_landmarks(
    model: LowRankGP,
) -> tuple[Int[np.ndarray, " k"], Float[np.ndarray, "k 3"]]:
    """The vertex with which each landmark moves, and the landmark's place on the mean."""
    if model.landmarks is None:
        return np.empty(0, int), np.empty((0, 3))
    vertices, points = model.reference.vertices, model.landmarks.points
    anchors = nearest_vertices(model.reference, points)
    return anchors, points + np.asarray(model.mean)[anchors] - vertices[anchors]


def _variance_chart(shares: Float[np.ndarray, " modes"]) -> Chart:
    cumulative = np.minimum(100 * np.cumsum([0, *shares]), 100)
    series = Series(np.arange(len(cumulative)), cumulative, "curve")
    return chart("Cumulative variance, %", "principal modes", [series], y_includes=[100])
