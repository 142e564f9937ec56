"""Time and memory of the whole command at 2 mm, at 1 mm, and on the unaligned pair.

uv run experiments/volume_sizes.py [FOLDER...]

Run it twice: the first run on a machine also compiles.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from volume_brains import brain, dice, path

import gpjax_mm as mm

for folder in sys.argv[1:] or ("oasis_2mm", "oasis_1mm", "native"):
    with tempfile.TemporaryDirectory() as output:
        images = [path(subject, "t1", folder) for subject in (1000, 1001)]
        words = ["register", *images, "--labels", path(1001, "labels", folder), "-o", output]
        began, process = time.perf_counter(), subprocess.Popen(["gpjax-mm", *words])
        usage, wall = os.wait4(process.pid, 0)[2], time.perf_counter() - began
        (results,) = (each for each in Path(output).iterdir() if each.is_dir())
        carried = mm.volumes.read_labels(results / "labels.nii.gz")
        folded = (mm.volumes.read_warp(results / "displacement.nii.gz").jacobian() <= 0).sum()
    score = dice(brain(1000, folder)[1], brain(1001, folder)[1], carried)
    print(
        f"{folder}: {carried.values.size:,} voxels, Dice {score:.3f}, {folded} folded, "
        f"{wall:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, "
        f"{usage.ru_maxrss / 2**20:.2f} GiB",
        flush=True,
    )
