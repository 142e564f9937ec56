"""A small file of each format, and seeded ways to damage one."""

import json
import re

import numpy as np

import gpjax_mm as mm
from gpjax_mm.detection.forest import Forest
from gpjax_mm.detection.forest_detector import ForestDetector
from gpjax_mm.io.detectors import read_detector, write_detector
from gpjax_mm.io.images import write_image
from gpjax_mm.io.volumes import read_volume, write_volume
from gpjax_mm.workflows.describe import describe
from tests.io.test_meshes import vtp_file
from tests.io.test_render_parameters import VERSION_4

WORDS = b'0 -1 4000000000 1e999 nan 1e30 0.5 null true [] {} "" x 99999999999999999999'.split()
TEXTS = {
    "text.ply": "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
    "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    "0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n",
    "text.stl": "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\n"
    "vertex 0 1 0\nendloop\nendfacet\nendsolid\n",
    "grid.vtk": "# vtk DataFile Version 3.0\na\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 4 float\n"
    "0 0 0 1 0 0 0 1 0 0 0 1\nCELLS 2 9\n4 0 1 2 3\n3 0 1 2\nCELL_TYPES 2\n10\n5\n",
    "a.pts": "version: 1\nn_points: 2\n{\n1.5 2\n3 4\n}\n",
    "a.tps": "LM3=2\n1 2 3\n4 5 6\nID=a\nSCALE=0.5\n",
    "a.rps": json.dumps(VERSION_4),
}


def write_examples(folder):
    random = np.random.default_rng(0)
    mesh = mm.Mesh(random.normal(size=(5, 3)), [[0, 1, 2], [2, 3, 4]], "RAS")
    marks = mm.Landmarks(["a", "b"], mesh.vertices[:2], np.stack([np.eye(3)] * 2), "RAS")
    for suffix in ("ply", "stl", "obj", "off", "vtk", "vtp"):
        mm.write_mesh(folder / f"a.{suffix}", mesh)
    for suffix in ("json", "mrk.json", "fcsv", "csv", "tlms", "pp"):
        mm.write_landmarks(folder / f"a.{suffix}", marks)
    model = mm.LowRankGP(mesh, mesh.vertices, random.normal(size=(5, 3, 2)), marks)
    for suffix in ("h5", "h5.json"):
        mm.write_model(folder / f"a.{suffix}", model)
    for suffix in ("png", "jpg", "tif", "bmp", "webp", "gif", "ppm"):
        write_image(folder / f"a.{suffix}", random.random((6, 8, 3)))
    volume = mm.volumes.Volume(random.integers(99, size=(12, 13, 14), dtype="i2"), np.eye(4))
    for suffix in ("nii", "nii.gz"):
        write_volume(folder / f"a.{suffix}", volume)
    forest = Forest(np.zeros((2, 1, 3), "i1"), np.zeros((2, 1), "u1"), np.ones((2, 2), "f2"))
    detector = ForestDetector(("a", "b"), np.eye(2), forest, (forest, forest), {}, False)
    write_detector(folder / "a.npz", detector)
    (folder / "packed.vtp").write_bytes(vtp_file("raw", "ZLib"))
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    return sorted(folder.iterdir())


def damaged(data, random):
    """Cut off, or with a byte, a number or a stretch changed; `random` is a `random.Random`."""
    start = random.randrange(len(data) if random.random() < 0.7 else min(len(data), 400))
    end = start + random.choice((1, 4, 30))
    match random.randrange(6):
        case 0:
            return data[:start]
        case 1:
            return data[:start] + data[end:]
        case 2:
            return data[:end] + data[start:]
        case 3:
            return data[:start] + random.choice((b"\xff", b"\0", b"\x7f")) * 4 + data[start + 4 :]
        case 4 if number := re.compile(rb"-?[\d.]+").search(data, start):
            return data[: number.start()] + random.choice(WORDS) + data[number.end() :]
    return data[:start] + random.randbytes(1) + data[start + 1 :]


def read(path):
    """All that the file holds, in a form that can be compared."""
    if path.suffix == ".npz":
        detector = read_detector(path)
        return [detector.ids, detector.layout.tolist(), detector.whole.leaves.tolist()]
    facts = describe(path)
    json.dumps(facts, allow_nan=False)
    if facts["kind"] == "mesh":
        mesh = mm.read_mesh(path)
        assert np.isfinite(mesh.vertices[mesh.triangles]).all()
    return [facts, read_volume(path).values.tolist()] if facts["kind"] == "volume" else facts
