"""Wall time and peak memory of the commands for surfaces: cold and warm, small and large.

uv run python experiments/command_times.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trimesh
from bones import DATA, print_table

import gpjax_mm as mm
from gpjax_mm.geometry.sampling import principal_axes
from gpjax_mm.geometry.topology import without_unused

COMMAND = Path(sys.executable).with_name("gpjax-mm")
SIZES = {"small": 0.1, "usual": 1, "large": 10}


def measure(arguments, cache):
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    began = time.perf_counter()
    process = subprocess.Popen([COMMAND, *arguments], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def resized(path, size, folder):
    """A copy with a tenth or ten times the triangles."""
    mesh = mm.read_mesh(path)
    triangles = round(SIZES[size] * len(mesh.triangles))
    while len(mesh.triangles) < triangles:
        mesh = mm.Mesh(*trimesh.remesh.subdivide(mesh.vertices, mesh.triangles))
    mm.write_mesh(file := folder / size / path.name, mm.simplify(mesh, triangles))
    return file


def cut(path):
    mesh = mm.read_mesh(path)
    along = mesh.vertices @ principal_axes(mesh.vertices)[:, 0]
    kept = mesh.triangles[(along[mesh.triangles] > along.mean()).all(axis=1)]
    mm.write_mesh(half := path.with_stem("half"), without_unused(mm.Mesh(mesh.vertices, kept)))
    return half


def commands(size, scratch):
    """Only the targets grow in a fit; `build` and `sample` get a reference of that size."""
    usual, *others = sorted(DATA.glob("vsd_femur/meshes/*.ply"))
    reference, target = (resized(path, size, scratch) for path in (usual, others[0]))
    model, marks = scratch / size / "model.h5", DATA / "vsd_femur/landmarks" / f"{usual.stem}.json"
    fit = ["fit", "--landmarks", marks, "--mirror", usual]
    return {
        "`fit --samples 0`": [*fit, target, "--samples", "0", "-o", None],
        "`fit`": [*fit, target, "-o", None],
        "`fit --partial` of a half": [*fit, cut(target), "--partial", "-o", None],
        "`build` of one mesh": ["build", reference, "-o", model],
        "`sample -n 10`": ["sample", model, "-n", "10", "-o", None],
        "`info` of a mesh": ["info", target],
    }


def main(scratch):
    def run(arguments, cache):
        return measure([each or tempfile.mkdtemp(dir=scratch) for each in arguments], cache)

    by_size, rows = {size: commands(size, scratch) for size in SIZES}, []
    for label, usual in by_size["usual"].items():
        cache = Path(tempfile.mkdtemp(dir=scratch))
        cold, _ = run(usual, cache)
        small, warm, large = (run(each[label], cache) for each in by_size.values())
        rows.append([label, cold, small[0], warm[0], large[0], warm[1], large[1]])
    header = ["", "cold s", "a tenth, s", "warm s", "ten times, s", "GB", "ten times, GB"]
    print_table(header, rows)
    print(f"--help: {measure(['--help'], scratch)[0]:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
