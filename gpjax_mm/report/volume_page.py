"""The report on one registered volume."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpjax_mm.report.chains import chain_section
from gpjax_mm.report.numbers import significant
from gpjax_mm.report.pictures import Picture, address
from gpjax_mm.report.rendering import render
from gpjax_mm.report.slices import PLANES, coloured, slices_of
from gpjax_mm.workflows.volume.result import VolumeResult
from gpjax_mm.workflows.volume.scan import normalised

COLUMNS = {"agreement": "Agreement", "min_jacobian": "Least Jacobian", "median_sd": "Median sd"}

_GREY = ("#000000", "#ffffff")
_DIVERGING = ("#1f4e9c", "#7fb2dc", "#f7f7f7", "#ef9a72", "#a5182b")
_RISING = ("#1b1242", "#7a2677", "#d8505a", "#fba442", "#fcf6b1")


class _Row(NamedTuple):
    title: str
    note: str
    pictures: list[str]
    ramp: Sequence[str]
    ticks: Sequence[str]


def _row(
    title: str,
    note: str,
    pictures: Iterable[Picture],
    ramp: Sequence[str] = (),
    ticks: Sequence[str] = (),
) -> _Row:
    return _Row(title, note, [*map(address, pictures)], ramp, ticks)


def volume_page(name: str, result: VolumeResult) -> str:
    """One offline page: whether to trust the warp, slices through it, its labels and its chains."""
    return render(
        "volume.html",
        name=name,
        summary=result.summary,
        planes=PLANES,
        rows=_rows(result),
        volumes=result.transfer.volumes if result.transfer else [],
        section=chain_section(result.uncertainty.draws),
    )


def _rows(result: VolumeResult) -> list[_Row]:
    registration = result.registration
    scan, affine, fixed = registration.problem.fixed, registration.affine, registration.fixed
    # A little off centre, where a head has more to show than the gap between its halves.
    planes = slices_of(scan.grid, scan.centroid() + scan.grid.size * np.array([0.08, 0, 0]))
    moving = result.moving.with_values(normalised(result.moving.values, "moving")[0])
    deformation = [*map(fixed.with_values, registration.deformation(registration.mode))]
    shifts = [np.dstack([plane.of(part) for part in deformation]) for plane in planes]
    target = [plane.of(scan.image) / 1.1 for plane in planes]
    before = [plane.through(affine).of(moving) / 1.1 for plane in planes]
    after = [
        plane.shifted(shift).through(affine).of(moving) / 1.1
        for plane, shift in zip(planes, shifts, strict=True)
    ]
    inside = [plane.of(scan.image.with_values(scan.foreground), 0)[..., None] for plane in planes]

    def grey(images: Sequence[np.ndarray], gain: float = 1.0) -> list[Picture]:
        return [coloured(gain * image, _GREY) for image in images]

    def overlay(images: Sequence[np.ndarray]) -> list[Picture]:
        return [np.dstack([own, other, own]) for own, other in zip(target, images, strict=True)]

    def on_object(maps: Iterable[np.ndarray], ramp: Sequence[str]) -> list[Picture]:
        return [coloured(shares, ramp) * mask for shares, mask in zip(maps, inside, strict=True)]

    jacobians = (plane.of(result.jacobian) / np.linalg.det(affine) for plane in planes)
    widest = 2 * result.summary["median_sd"] or 1.0
    rows = [
        _row("Fixed", "The subject's right is on the right, and anterior too.", grey(target)),
        _row("Warped", "The moving image, on the fixed grid.", grey(after)),
        _row(
            "Before",
            "Fixed in magenta, and moving in green after the affine stage alone.",
            overlay(before),
        ),
        _row(
            "After", "The same after the warp. Like contrasts that match are grey.", overlay(after)
        ),
        _row(
            "Warped grid",
            "Where a square grid on the fixed image lands in the moving one, less the affine map.",
            (p.ruled(b, s) for p, b, s in zip(planes, grey(before, 0.6), shifts, strict=True)),
        ),
        _row(
            "Jacobian",
            "Local volume in the moving image over that in the fixed one, less the affine map.",
            on_object((0.5 + np.log2(j.clip(0.01)) / 4 for j in jacobians), _DIVERGING),
            _DIVERGING,
            ("¼", "½", "1", "2", "4"),
        ),
        _row(
            "Uncertainty",
            "The sd of the displacement, in millimetres.",
            on_object((plane.of(result.sd) / widest for plane in planes), _RISING),
            _RISING,
            ("0", significant(widest / 2, 2), significant(widest, 2)),
        ),
    ]
    if transfer := result.transfer:
        palette = np.random.default_rng(0).uniform(0.25, 1, (len(transfer.ids), 3))
        palette[transfer.ids == 0] = 0
        labels = (palette[np.searchsorted(transfer.ids, p.of(transfer.labels, 0))] for p in planes)
        doubts = (2 - 2 * plane.of(transfer.confidence, 0) for plane in planes)
        rows += [
            _row("Labels", "Carried from the moving image.", labels),
            _row(
                "Label probability",
                "That a voxel has the label above, given the doubt about the warp and the atlas.",
                on_object(doubts, _RISING),
                _RISING,
                ("1", "0.75", "0.5"),
            ),
        ]
    return rows
