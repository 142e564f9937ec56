"""The labelled brains of GPJAX_MM_DATA, and how a warp between two of them is scored."""

import os
from pathlib import Path

import numpy as np

import gpjax_mm as mm

FOLDER = Path(os.environ["GPJAX_MM_DATA"]) / "data" / "brains"


def path(subject, kind="t1", folder="oasis_2mm"):
    return FOLDER / folder / f"{subject}_{kind}.nii.gz"


def brain(subject, folder="oasis_2mm"):
    image, labels = (path(subject, kind, folder) for kind in ("t1", "labels"))
    return mm.volumes.read_volume(image), mm.volumes.read_labels(labels)


def dice(fixed, moving, carried):
    """The mean over the labels that have 100 voxels in both the fixed and the moving map."""
    own, other, found, shared = (
        np.bincount(values.ravel(), minlength=256)[1:]
        for values in (
            fixed.values,
            moving.values,
            carried.values,
            fixed.values[fixed.values == carried.values],
        )
    )
    scored = (own >= 100) & (other >= 100)
    return float(np.mean(2 * shared[scored] / (own + found)[scored]))
