"""The real bones that the experiments share, and how results are printed."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import gpjax_mm as mm

DATA = Path(os.environ["GPJAX_MM_DATA"], "data")
OUTPUT = Path(__file__).parent / "output"


class Bone(NamedTuple):
    name: str
    mesh: mm.Mesh
    landmarks: mm.Landmarks

    @property
    def is_left(self):
        return self.name.endswith("_L")

    def moved(self, matrix, shift=0.0):
        points = self.landmarks.points @ matrix.T + shift
        mesh = self.mesh.with_vertices(self.mesh.vertices @ matrix.T + shift)
        return Bone(self.name, mesh, mm.Landmarks(self.landmarks.ids, points))


def load_bones(kind):
    """The first bone by name, which is the reference, and the others in random poses."""
    folder, rng = DATA / f"vsd_{kind}", np.random.default_rng(0)
    reference, *others = (
        Bone(p.stem, mm.read_mesh(p), mm.read_landmarks(folder / "landmarks" / f"{p.stem}.json"))
        for p in sorted(folder.glob("meshes/*.ply"))
    )
    poses = zip(
        Rotation.random(len(others), rng), rng.uniform(-500, 500, (len(others), 3)), strict=True
    )
    posed = [bone.moved(r.as_matrix(), t) for bone, (r, t) in zip(others, poses, strict=True)]
    return reference, posed


def print_table(header, rows):
    def cell(value):
        return f"{value:.3g}" if isinstance(value, float | np.floating) else str(value)

    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()
