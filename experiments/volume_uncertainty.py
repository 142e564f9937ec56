"""Recovery and coverage of known warps; whether uncertain labels are the wrong ones; fusion.

uv run experiments/volume_uncertainty.py 1000 1001 1002 1003 [--samples N] [--quick]

The first subject is the fixed one of the real pairs.
"""

import argparse

import numpy as np
from scipy import ndimage, stats
from volume_brains import brain, dice

import gpjax_mm as mm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("fixed")
parser.add_argument("moving", nargs="*")
parser.add_argument("--samples", type=int, default=0)
parser.add_argument("--quick", action="store_true")
arguments = parser.parse_args()
mm.enable_compilation_cache()
fixed, truth = brain(arguments.fixed)


def spread_of(fixed, moving):
    registration = mm.volumes.register(fixed, moving, quick=arguments.quick)
    return mm.volumes.uncertainty(registration, arguments.samples)


# Smoothed white noise, made without the model: (sd of the filter, sd of the result) in mm.
WARPS = {"smooth": [(14, 2.5)], "rough": [(14, 2.0), (6, 1.2), (3, 0.7)]}
rng = np.random.default_rng(0)
for name, scales in WARPS.items():
    shifts = np.zeros((3, *fixed.grid.shape), np.float32)
    for width, sd in scales:
        widths = [0, *width / fixed.grid.spacing]
        field = ndimage.gaussian_filter(rng.normal(size=shifts.shape), widths, mode="wrap")
        shifts += sd * field / field.std()
    known = mm.volumes.Warp(fixed.grid, shifts)
    bent, inside = known.resample(fixed), known.resample(truth, "nearest").values > 0
    noise = 0.03 * np.median(bent.values[inside]) * rng.normal(size=inside.shape) * inside
    spread = spread_of(bent.with_values(bent.values + noise), fixed)
    errors = (spread.registration.warp.displacement - shifts)[:, inside]
    draws = np.stack([warp.displacement[:, inside] for warp in spread.warps()])
    low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
    covered = (low < shifts[:, inside]) & (shifts[:, inside] < high)
    print(
        f"{name} warp of {np.linalg.norm(shifts[:, inside], axis=0).mean():.2f} mm: "
        f"mean error {np.linalg.norm(errors, axis=0).mean():.2f} mm, "
        f"median sd {np.median(spread.sd().values[inside]):.2f} mm, "
        f"90% intervals cover {covered.mean():.1%}; R-hat {spread.draws.rhat_max}, "
        f"ESS {spread.draws.ess_min}, acceptance {spread.draws.acceptance}",
        flush=True,
    )


def judged(transfer):
    """How often labels are right against what is stated, and how often volumes are covered."""
    inside = truth.values > 0
    right = (transfer.labels.values == truth.values)[inside]
    stated = transfer.confidence.values[inside]
    area = (
        stats.mannwhitneyu(stated[right], stated[~right]).statistic / right.sum() / (~right).sum()
    )
    bands = np.digitize(stated, [0.6, 0.9])
    parts = [bands == 0, bands == 1, bands == 2, bands >= 0]
    rates = ", ".join(f"{right[p].mean():.3f} of a stated {stated[p].mean():.3f}" for p in parts)
    sizes = truth.grid.voxel_volume * np.bincount(truth.values.ravel(), minlength=256)
    rows = transfer.volumes
    held = np.mean([row["low"] <= sizes[row["label"]] <= row["high"] for row in rows])
    width = np.median([row["high"] / row["median"] for row in rows if row["median"]])
    return (
        f"  atlas error {transfer.error:.2f} mm: right {rates}; AUC {area:.2f}; {held:.1%} of "
        f"{len(rows)} true volumes in their intervals, whose median factor is {width:.2f}"
    )


atlases = []
for subject in arguments.moving:
    moving, labels = brain(subject)
    spread = spread_of(fixed, moving)
    transfer = spread.transfer(labels)
    print(f"{subject}: Dice {dice(truth, labels, transfer.labels):.3f}")
    print(judged(transfer), judged(spread.transfer(labels, atlas_error=0)), sep="\n", flush=True)
    warped = spread.registration.warp.resample(moving)
    atlases.append(mm.volumes.Atlas(warped, transfer.labels, transfer.confidence))
if atlases:
    print(f"fused: Dice {dice(truth, truth, mm.volumes.fuse(fixed, atlases)[0]):.3f}")
