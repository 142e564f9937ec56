"""Speed, error and memory of building a low-rank model, beside a plain NumPy Nyström.

uv run python experiments/model_building.py [speed] [memory] [optimality]
"""

import os
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import trimesh
from comparison import Row, record
from scipy.spatial.distance import cdist

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.simplify import simplify
from gpjax_mm.io.meshes import read_mesh
from gpjax_mm.kernels import MultiScale
from gpjax_mm.models.approximation import approximation_error, low_rank_model
from gpjax_mm.models.low_rank import LowRankGP

RANK = 200
AMPLITUDES, LENGTHSCALES = (10.0, 5.0, 2.0), (120.0, 50.0, 20.0)
KERNEL = MultiScale(AMPLITUDES, LENGTHSCALES)
PEER_POINTS = (100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400)
SAME_ERROR = 1.05  # The peer may stop this far above our error.
METHOD = """Wall time for a three-scale Gaussian kernel on a femur of 50,002 vertices. The peer
solves the 3n system on ever more random points, and is timed on the first number that comes within
5% of the variance that we leave out."""


def femur(vertices):
    bone = read_mesh(min(Path(os.environ["GPJAX_MM_DATA"], "data/vsd_femur").rglob("*.ply")))
    while len(bone.vertices) < vertices:
        bone = Mesh(*trimesh.remesh.subdivide(bone.vertices, bone.triangles))
    return simplify(bone, 2 * vertices)


def plain_nystrom(mesh, count):
    """The textbook method: random points, the 3m × 3m eigenproblem and its extension to 3n rows."""

    def covariance(x, y):
        squares = cdist(x, y, "sqeuclidean")
        scales = zip(AMPLITUDES, LENGTHSCALES, strict=True)
        return np.kron(sum(a**2 * np.exp(-squares / s**2) for a, s in scales), np.eye(3))

    rng = np.random.default_rng(0)
    points = rng.choice(mesh.vertices, count, replace=False, p=mesh.vertex_weights())
    variances, vectors = np.linalg.eigh(covariance(points, points))
    extension = vectors[:, -RANK:] / np.sqrt(variances[-RANK:])
    blocks = np.array_split(mesh.vertices, len(mesh.vertices) // 1000)
    basis = np.concatenate([covariance(block, points) @ extension for block in blocks])
    return LowRankGP(mesh, mesh.vertices, basis.reshape(-1, 3, RANK))


def timed(build, repeats=1):
    """The median time of a build, and the error of its model."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        model = build()
        seconds.append(time.perf_counter() - start)
    return np.median(seconds), approximation_error(model, KERNEL)


def speed():
    mesh = femur(50_000)
    ours, our_error = timed(lambda: low_rank_model(mesh, KERNEL, rank=RANK), 5)
    for count in PEER_POINTS:
        theirs, error = timed(lambda count=count: plain_nystrom(mesh, count))
        if error <= SAME_ERROR * our_error:
            break
    found = (f"{share:.2%} left out" for share in (our_error, error))
    row = Row(f"a model of rank {RANK}", "plain NumPy Nyström", ours, theirs, *found)
    record("models", [row], METHOD)


def memory():
    mesh = femur(200_000)
    print(f"\nRank {RANK} on {len(mesh.vertices):,} vertices; memory as traced by Python\n")
    seconds, error = timed(lambda: low_rank_model(mesh, KERNEL, rank=RANK))
    tracemalloc.start()
    size = low_rank_model(mesh, KERNEL, rank=RANK).basis.nbytes
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    print("| seconds | variance left out | basis, MB | peak, MB |\n|---|---|---|---|")
    print(f"| {seconds:.2f} | {error:.3%} | {size / 1e6:.0f} | {peak / 1e6:.0f} |")


def optimality():
    mesh = femur(3_000)
    roots = np.sqrt(mesh.vertex_weights())
    exact = np.linalg.eigvalsh(KERNEL.gram(mesh.vertices) * np.outer(roots, roots))[::-1].repeat(3)
    print(f"\nVariance left out on {len(mesh.vertices):,} vertices\n")
    print("| rank | dense eigenproblem | pivoted Cholesky | Nyström |\n|---|---|---|---|")
    for rank in (51, 201, 402):
        cholesky, nystrom = (
            approximation_error(low_rank_model(mesh, KERNEL, rank=rank, method=method), KERNEL)
            for method in ("cholesky", "nystrom")
        )
        best = exact[rank:].sum() / exact.sum()
        print(f"| {rank} | {best:.3%} | {cholesky:.3%} | {nystrom:.3%} |")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("speed", "memory", "optimality"):
        globals()[name]()
