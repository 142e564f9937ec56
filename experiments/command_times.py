"""Wall time and peak memory of the whole `gpjax-mm fit` command, cold and warm.

uv run python experiments/command_times.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from bones import DATA, print_table

import gpjax_mm as mm

COMMAND = Path(sys.executable).with_name("gpjax-mm")
WARM_BONES = 3


def measure(arguments, cache):
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    began = time.perf_counter()
    process = subprocess.Popen([COMMAND, *arguments], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def main(scratch):
    reference, *targets = sorted(DATA.glob("vsd_femur/meshes/*.ply"))
    landmarks = DATA / "vsd_femur/landmarks" / f"{reference.stem}.json"

    def fit(target, cache, *options):
        output = tempfile.mkdtemp(dir=scratch)
        arguments = ["fit", reference, target, "--landmarks", landmarks, "--mirror", "-o", output]
        return measure([*arguments, *options], scratch / cache)

    rows = [["`--help`", measure(["--help"], scratch)[0], ""]]
    for label, options in {"`--samples 0`": ("--samples", "0"), "defaults": ()}.items():
        rows.append([f"{label}, cold", *fit(targets[-1], label, *options)])
        warm = [fit(target, label, *options) for target in targets[:WARM_BONES]]
        rows.append([f"{label}, warm", *np.median(warm, axis=0)])

    mesh = mm.read_mesh(targets[0])
    for _ in range(2):
        mesh = mm.Mesh(*trimesh.remesh.subdivide(mesh.vertices, mesh.triangles))
    mm.write_mesh(scratch / "large.ply", mesh)
    fit(scratch / "large.ply", "defaults", "--samples", "0")
    label = f"defaults, warm, {len(mesh.triangles):,} triangles"
    rows.append([label, *fit(scratch / "large.ply", "defaults")])
    print_table(["one femur", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
