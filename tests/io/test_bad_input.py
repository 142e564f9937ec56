"""Damaged, oversized and lying files, in every format."""

import gzip
import json
import random
import struct
import time
import tracemalloc
import zlib

import h5py
import numpy as np
import pytest

import gpjax_mm as mm
from gpjax_mm.io import limits
from gpjax_mm.io.images import write_image
from gpjax_mm.io.scans import read_scan
from tests.io.damage import TEXTS, damaged, read, write_examples

BILLIONS = 4_000_000_000
CHECKSUMMED = ("a.nii.gz", "a.npz")


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return {path.name: path for path in write_examples(tmp_path_factory.mktemp("examples"))}


@pytest.mark.filterwarnings("ignore")
def test_damage_gives_a_valid_result_or_one_line_that_names_the_file(examples, saved):
    refusals = 0
    for name, example in examples.items():
        data, clean = example.read_bytes(), read(example)
        for seed in range(30):
            path = saved(name, damaged(data, random.Random(seed)))
            try:
                result = read(path)
            except mm.InputError as error:
                refusals += 1
                assert str(error).startswith(f"{path}: ")
                assert "\n" not in str(error)
            else:
                assert name not in CHECKSUMMED or result == clean
    assert refusals > 15 * len(examples)


def packed_points(count, data):
    packed = zlib.compress(data)
    head = (
        '<VTKFile compressor="vtkZLibDataCompressor"><PolyData>'
        f'<Piece NumberOfPoints="{count}"><Points><DataArray type="Float32" format="appended" '
        'offset="0"/></Points></Piece></PolyData><AppendedData encoding="raw">_'
    )
    sizes = struct.pack("<4I", 1, len(data), 0, len(packed))
    return head.encode() + sizes + packed + b"</AppendedData></VTKFile>"


def test_a_lying_or_endless_file_is_refused_in_little_time_and_memory(examples, saved, refused):
    nifti = bytearray(examples["a.nii"].read_bytes())
    nifti[42:48] = np.full(3, 512, "<i2").tobytes()
    picture = bytearray(examples["a.bmp"].read_bytes())
    picture[18:26] = struct.pack("<2i", 60_000, 60_000)
    cases = [
        ("a.ply", TEXTS["text.ply"].replace("vertex 3", f"vertex {BILLIONS}"), "limit"),
        ("a.ply", TEXTS["text.ply"].replace("vertex 3", "vertex 40000000"), "cut off"),
        ("a.ply", "ply" + "\n" * 10**6, "cut off"),
        ("a.stl", bytes(80) + struct.pack("<I", BILLIONS), "cannot hold"),
        ("a.off", f"OFF\n{BILLIONS} 0 0\n0 0 0\n", "declares"),
        ("a.vtk", TEXTS["grid.vtk"].replace("POINTS 4", f"POINTS {BILLIONS}"), "declares"),
        ("a.obj", f"v {'1' * 10**5}x 0 0\n", "number"),
        ("a.vtp", packed_points(BILLIONS, bytes(12)), "limit"),
        ("a.vtp", packed_points(1, bytes(48 * 10**6)), "larger than it declares"),
        ("a.pts", f"n_points: {BILLIONS}\n{{\n1 2\n}}", "declares"),
        ("a.json", "[" * 10**5, "nested too deeply"),
        ("a.rps", '{"a":' * 10**5, "nested too deeply"),
        ("a.nii", nifti, "cut off"),
        ("a.nii.gz", gzip.compress(nifti), "cut off"),
        ("a.bmp", picture, "pixels"),
    ]
    for name, content, cause in cases:
        path, began = saved(name, content), time.thread_time()
        tracemalloc.start()
        try:
            with refused(path, cause):
                read(path)
            assert tracemalloc.get_traced_memory()[1] < 20e6, name
        finally:
            tracemalloc.stop()
        assert time.thread_time() - began < 5, name


@pytest.mark.parametrize(
    ("name", "what"),
    [
        *((f"a.{kind}", "vertices") for kind in ("ply", "stl", "obj", "off", "vtk", "vtp", "h5")),
        ("a.obj", "faces"),
        ("a.vtp", "face corners"),
        ("a.h5.json", "modes"),
    ],
)
def test_a_file_past_a_limit_is_refused(examples, refused, monkeypatch, name, what):
    monkeypatch.setitem(limits.LIMITS, what, 1)
    with refused(examples[name], f"{what} are more than the limit of 1"):
        read(examples[name])


def test_a_huge_landmark_file_is_not_parsed(tmp_path, refused):
    with (path := tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.MAX_TEXT_BYTES + 1)
    with refused(path, "the limit is 64 MiB"):
        mm.read_landmarks(path)


def test_a_half_written_basis_is_not_read_as_zeros(examples, saved, refused):
    path = saved("a.h5", examples["a.h5"].read_bytes())
    with h5py.File(path, "r+") as file:
        basis = file.pop("model/pcaBasis")[()]
        file.create_dataset("model/pcaBasis", (15, 2), "f4", chunks=(4, 2))[:8] = basis[:8]
    with refused(path, "only in part"):
        mm.read_model(path)
    with h5py.File(path, "r+") as file:
        file["model/pcaBasis"][8:] = basis[8:]
    assert read(path) == read(examples["a.h5"])


def test_deep_groups_are_refused_in_both_containers(examples, saved, refused):
    binary, deep = saved("a.h5", examples["a.h5"].read_bytes()), "/".join("a" * 100)
    with h5py.File(binary, "r+") as file:
        file.create_group(deep)
    text = examples["a.h5.json"].read_text().replace('"modelinfo"', json.dumps(deep))
    for path in (binary, saved("a.h5.json", text)):
        with refused(path, "levels of groups"):
            mm.read_model(path)


@pytest.mark.parametrize(
    ("name", "is_read"),
    [
        ("maps/skin.png", True),
        ("maps\\skin.png", True),
        ("C:\\Scans\\beside.png", True),
        ("../private.png", False),
        ("{}/private.png", False),
        ("link.png", False),
    ],
)
def test_a_scan_reads_textures_only_from_its_own_folder(tmp_path, saved, name, is_read):
    for picture in ("private.png", "scan/beside.png", "scan/maps/skin.png"):
        write_image(tmp_path / picture, np.random.default_rng(0).random((8, 8, 3)))
    (tmp_path / "scan/link.png").symlink_to(tmp_path / "private.png")
    saved("scan/a.mtl", f"newmtl skin\nmap_Kd {name.format(tmp_path)}\n")
    mesh = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl skin\nf 1/1 2/2 3/3\n"
    assert read_scan(saved("scan/a.obj", f"mtllib a.mtl\n{mesh}")).is_coloured == is_read
