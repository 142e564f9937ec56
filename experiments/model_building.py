"""Speed, error and memory of building a low-rank model, beside a plain NumPy Nyström.

Run with GPJAX_MM_DATA set to the folder that holds data/vsd_femur.
"""

import os
import time
import tracemalloc
from pathlib import Path

import numpy as np
import trimesh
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
    print(f"Rank {RANK} on {len(mesh.vertices):,} vertices\n")
    print("| method | seconds | variance left out | time against ours |\n|---|---|---|---|")
    first = timed(lambda: low_rank_model(mesh, KERNEL, rank=RANK))
    ours = timed(lambda: low_rank_model(mesh, KERNEL, rank=RANK), 3)

    def row(name, seconds, error):
        print(f"| {name} | {seconds:.2f} | {error:.3%} | {seconds / ours[0]:.1f} |", flush=True)

    row("pivoted Cholesky, first call", *first)
    row("pivoted Cholesky", *ours)
    row("Nyström", *timed(lambda: low_rank_model(mesh, KERNEL, rank=RANK, method="nystrom"), 3))
    for count in PEER_POINTS:
        seconds, error = timed(lambda count=count: plain_nystrom(mesh, count))
        row(f"plain NumPy Nyström, {count} points", seconds, error)
        if error <= SAME_ERROR * ours[1]:
            print(f"\nWithin {SAME_ERROR - 1:.0%} of our error, the peer takes", end=" ")
            print(f"{seconds / ours[0]:.0f} times as long.")
            return
    print("\nThe peer did not reach our error.")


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
    speed()
    memory()
    optimality()
