import base64
import lzma
import struct
import zlib

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.meshes import MESH_SUFFIXES, read_mesh, write_mesh

SPHERE = trimesh.creation.icosphere(2)
BALL = Mesh(SPHERE.vertices, SPHERE.faces, "RAS")
ORDERED_SUFFIXES = [suffix for suffix in MESH_SUFFIXES if suffix != ".stl"]

# A triangle and a quadrilateral, with an unused vertex in the middle and one at the end.
POINTS = [[0, 0, 0], [1, 0, 0], [9, 9, 9], [1, 1, 0], [0, 1, 0], [0.5, 0, 1], [8, 8, 8]]
POLYGONS = [[0, 1, 5], [0, 1, 3, 4]]
TRIANGLES = [[0, 1, 5], [0, 1, 3], [0, 3, 4]]
POINT_LINES = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS)
FACE_LINES = "3 0 1 5\n4 0 1 3 4\n"
PLY_HEADER = (
    "ply\nformat {} 1.0\ncomment SPACE=LPS\nelement vertex 7\nproperty float x\nproperty float y\n"
    "property float z\nelement face 2\nproperty list uchar int vertex_indices\n{}end_header\n"
)
VTK_HEADER = "# vtk DataFile Version {}\nSPACE=LPS\n{}\nDATASET {}\nPOINTS 7 float\n"
VTK_TEXT = VTK_HEADER.format("4.2", "ASCII", "POLYDATA") + POINT_LINES
OBJ_VERTICES = "".join(f"v {x} {y} {z} 1 0 0\n" for x, y, z in POINTS)
TEXT_FILES = {
    "a.ply": PLY_HEADER.format("ascii", "") + POINT_LINES + FACE_LINES,
    "a.off": "OFF\n# SPACE=LPS\n7 2 0\n\n" + POINT_LINES + "3 0 1 5 255 0 0\n4 0 1 3 4\n",
    "modelnet.off": "OFF7 2 0\n" + POINT_LINES + FACE_LINES + "# SPACE=LPS\n",
    "seams.obj": OBJ_VERTICES + "# SPACE=LPS C:\\\nf 1/1/1 2/2/1 6/1/1\nvt 0 0\nvt 1 1\n"
    "vn 0 0 1\nusemtl b\n  f 1//1 2//1 \\\n4//1 5//1 # quad\n",
    "negative.obj": OBJ_VERTICES.replace("v 8", "f -6 -5 -1\nv 8") + "#SPACE=LPS\nf -7 2 -4 -3\n",
    "a.vtk": VTK_TEXT + "METADATA\nINFORMATION 0\n\nPOLYGONS 2 9\n" + FACE_LINES,
    "new.vtk": VTK_HEADER.format("5.1", "ASCII", "POLYDATA")
    + POINT_LINES
    + "POLYGONS 3 7\nOFFSETS vtktypeint64\n0 3 7\nCONNECTIVITY vtktypeint64\n0 1 5 0 1 3 4\n",
    "grid.vtk": VTK_HEADER.format("4.2", "ASCII", "UNSTRUCTURED_GRID")
    + f"{POINT_LINES}CELLS 3 12\n{FACE_LINES}2 0 1\nCELL_TYPES 3\n5 9 3\n",
}
SAVINGS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no final line break": lambda text: text.rstrip(),
}


def assert_is_the_example(mesh, space="LPS"):
    assert mesh.vertices.tolist() == POINTS
    assert mesh.triangles.tolist() == TRIANGLES
    assert mesh.space == space


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", TEXT_FILES)
def test_text_formats_keep_every_vertex_in_order(saved, name, saving):
    assert_is_the_example(read_mesh(saved(name.upper(), SAVINGS[saving](TEXT_FILES[name]))))


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
def test_binary_ply_may_mix_polygons_and_carry_texture_coordinates(saved, order, name):
    header = PLY_HEADER.format(f"binary_{name}_endian", "property list uchar float texcoord\n")
    faces = [struct.pack(f"{order}B{len(p)}iB2f", len(p), *p, 2, 0.5, 0.5) for p in POLYGONS]
    content = header.encode() + np.array(POINTS, order + "f4").tobytes() + b"".join(faces)
    assert_is_the_example(read_mesh(saved("a.ply", content)))


def test_binary_vtk_of_version_5_is_big_endian_with_offsets(saved):
    parts = [
        VTK_HEADER.format("5.1", "BINARY", "POLYDATA").encode(),
        np.array(POINTS, ">f4").tobytes(),
        b"\nPOLYGONS 3 7\nOFFSETS vtktypeint64\n" + struct.pack(">3q", 0, 3, 7),
        b"\nCONNECTIVITY vtktypeint64\n" + struct.pack(">7q", 0, 1, 5, 0, 1, 3, 4),
    ]
    assert_is_the_example(read_mesh(saved("a.vtk", b"".join(parts))))


def vtp_file(layout, compressor=None):
    arrays = [
        ("Points", np.array(POINTS, "<f4")),
        ("connectivity", np.concatenate(POLYGONS)),
        ("offsets", np.array([3, 7])),
    ]
    elements, appended = [], b""
    for name, values in arrays:
        data = values.tobytes()
        sizes = struct.pack("<I", len(data))
        if compressor:
            compress = lzma.compress if compressor == "LZMA" else zlib.compress
            blocks = [compress(data[start : start + 32]) for start in range(0, len(data), 32)]
            header = [len(blocks), 32, len(data) % 32, *map(len, blocks)]
            sizes, data = np.array(header, "<u4").tobytes(), b"".join(blocks)
        encoded = base64.b64encode(sizes) + base64.b64encode(data)
        rest = {
            "ascii": f'format="ascii">{" ".join(map(str, values.ravel()))}',
            "binary": f'format="binary">\n {encoded.decode()}\n',
        }.get(layout, f'format="appended" offset="{len(appended)}">')
        appended += sizes + data if layout == "raw" else encoded
        type_name = values.dtype.name.title()
        elements.append(f'<DataArray Name="{name}" type="{type_name}" {rest}</DataArray>')
    setting = f'compressor="vtk{compressor}DataCompressor"' if compressor else ""
    content = (
        f'<VTKFile type="PolyData" {setting}><PolyData><Piece NumberOfPoints="7" NumberOfPolys="2">'
        f"<Points>{elements[0]}</Points><Polys>{''.join(elements[1:])}</Polys></Piece></PolyData>"
    ).encode()
    if layout in ("raw", "base64"):
        opening = f'<AppendedData encoding="{layout}">\n _'.encode()
        content += opening + appended + b"\n</AppendedData>"
    return content + b"</VTKFile>"


@pytest.mark.parametrize("compressor", [None, "ZLib", "LZMA"])
@pytest.mark.parametrize("layout", ["ascii", "binary", "raw", "base64"])
def test_vtp_reads_alike_in_every_layout(saved, layout, compressor):
    assert_is_the_example(read_mesh(saved("a.vtp", vtp_file(layout, compressor))), space=None)


def test_the_pieces_of_a_vtp_file_are_joined(saved):
    content = vtp_file("ascii")
    piece = content[content.index(b"<Piece") : content.index(b"</PolyData>")]
    mesh = read_mesh(saved("a.vtp", content.replace(piece, 2 * piece)))
    assert mesh.vertices.tolist() == 2 * POINTS
    assert (mesh.triangles[3:] - 7).tolist() == mesh.triangles[:3].tolist() == TRIANGLES


def test_a_strip_keeps_one_winding(saved):
    mesh = read_mesh(saved("a.vtk", VTK_TEXT + "TRIANGLE_STRIPS 1 5\n4 0 1 4 3\n"))
    assert mesh.area_vectors().tolist() == [[0, 0, 0.5], [0, 0, 0.5]]


def test_tetrahedra_become_their_outward_boundary(saved):
    header = VTK_HEADER.format("4.2", "ASCII", "UNSTRUCTURED_GRID") + POINT_LINES
    cells = "CELLS 2 10\n4 0 1 3 5\n4 0 4 3 5\nCELL_TYPES 2\n10 10\n"  # The second is inverted.
    mesh = read_mesh(saved("a.vtk", header + cells))
    assert len(mesh.triangles) == 6
    volume = np.sum(mesh.area_vectors() * (mesh.vertices[mesh.triangles[:, 0]] + 5)) / 3
    assert volume == pytest.approx(1 / 3)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_stl_numbers_vertices_by_first_appearance(tmp_path, offset):
    vertices = np.array(POINTS) + offset + 0.1
    write_mesh(tmp_path / "a.stl", Mesh(vertices, [[5, 1, 0], [0, 1, 3]], "LPS"))
    mesh = read_mesh(tmp_path / "a.stl")
    np.testing.assert_allclose(mesh.vertices, vertices[[5, 1, 0, 3]], rtol=0, atol=1e-6)
    assert (mesh.triangles.tolist(), mesh.space) == ([[0, 1, 2], [2, 1, 3]], "LPS")


def test_binary_stl_may_start_with_solid(saved):
    content = b"solid part".ljust(80) + SPHERE.export(file_type="stl")[80:]
    assert len(read_mesh(saved("a.stl", content)).vertices) == len(SPHERE.vertices)


@pytest.mark.parametrize("suffix", ORDERED_SUFFIXES)
@given(
    seed=st.integers(0, 99),
    faces=st.integers(0, 9),
    scale=st.sampled_from([1e-3, 1, 1e3]),
    offset=st.sampled_from([0, 1e6]),
    space=st.sampled_from([None, "RAS", "LPS"]),
)
def test_writing_then_reading_returns_the_mesh(scratch, suffix, seed, faces, scale, offset, space):
    rng = np.random.default_rng(seed)
    mesh = Mesh(offset + scale * rng.random((8, 3)), rng.integers(8, size=(faces, 3)), space)
    write_mesh(scratch / f"a{suffix}", mesh)
    found = read_mesh(scratch / f"a{suffix}")
    np.testing.assert_allclose(found.vertices, mesh.vertices, rtol=0, atol=1e-6 * scale)
    np.testing.assert_array_equal(found.triangles, mesh.triangles)
    assert found.space == space


@pytest.mark.parametrize("offset", [0, 1e6])
def test_trimesh_reads_our_ply_with_its_scalars(tmp_path, offset):
    sd = np.arange(len(BALL.vertices))
    write_mesh(tmp_path / "a.ply", BALL.with_vertices(BALL.vertices + offset), sd=sd)
    found = trimesh.load_mesh(tmp_path / "a.ply", process=False)
    np.testing.assert_allclose(found.vertices - offset, BALL.vertices, atol=1e-6)
    np.testing.assert_array_equal(found.faces, BALL.triangles)
    np.testing.assert_array_equal(found.metadata["_ply_raw"]["vertex"]["data"]["sd"], sd)


def test_scalars_are_never_dropped_silently(tmp_path, refused):
    with refused(tmp_path / "a.obj", "cannot hold sd"):
        write_mesh(tmp_path / "a.obj", BALL, sd=np.zeros(len(BALL.vertices)))
    with refused(tmp_path / "a.ply", "sd has shape (2,)"):
        write_mesh(tmp_path / "a.ply", BALL, sd=[1, 2])


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("name", ["a.ply", "a.stl", "a.off", "a.vtk", "a.vtp", "t.ply", "t.stl"])
def test_a_cut_off_file_is_refused(tmp_path, refused, name, share):
    path = tmp_path / name
    write_mesh(path, BALL)
    content = {
        "t.ply": SPHERE.export(file_type="ply", encoding="ascii"),
        "t.stl": SPHERE.export(file_type="stl_ascii").encode(),
    }.get(name, path.read_bytes())
    path.write_bytes(content[: int(share * len(content))].rstrip(b"-"))
    with refused(path, "cut off"):
        read_mesh(path)


BAD_FILES = [
    ("a.ply", "", "empty"),
    ("a.xyz", "1 2 3", "must end in"),
    ("a.ply", TEXT_FILES["a.ply"].replace("vertex 7", "vertex 9000000000"), "9,000,000,000"),
    ("a.ply", TEXT_FILES["a.ply"].replace("face 2", "face 1"), "more data"),
    ("a.ply", TEXT_FILES["a.ply"].replace("0.5", "nan"), "NaN"),
    ("a.ply", TEXT_FILES["a.ply"].replace("3 0 1 5", "3 0 1 7"), "out of range: 7"),
    ("a.ply", TEXT_FILES["a.ply"].replace("3 0 1 5", "3 0 1 -1"), "out of range: -1"),
    ("a.stl", bytes(80) + b"\xff" * 4, "4,294,967,295"),
    ("a.off", "OFF\n9000000000 1 0\n1 2 3\n", "9,000,000,000"),
    ("a.obj", "v 0,5 1,5 2\n", "decimal commas"),
    ("a.obj", "v 1 2 inf\n", "infinite"),
    ("a.obj", OBJ_VERTICES + "v 1 2", "cut off"),
    ("a.obj", OBJ_VERTICES + "f 1 2", "cut off"),
    ("a.obj", 9 * OBJ_VERTICES + "f 1 2 3", "cut off"),
    ("a.obj", OBJ_VERTICES + "f 0 1 2\n", "out of range"),
    ("a.obj", OBJ_VERTICES + "f 1 2 4294967299\n", "out of range"),
    ("a.vtk", VTK_TEXT.replace("POLYDATA", "STRUCTURED_POINTS"), "not a mesh"),
    ("a.vtk", TEXT_FILES["grid.vtk"].replace("5 9 3", "5 12 3"), "cell type 12"),
    ("a.vtp", vtp_file("raw", "LZ4"), "LZ4"),
    *((f"a{suffix}", "<html>Not found</html>\n", "not") for suffix in MESH_SUFFIXES),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=lambda value: value[:12])
def test_a_bad_file_is_refused_with_its_cause(saved, refused, name, content, cause):
    path = saved(name, content)
    with refused(path, cause):
        read_mesh(path)


def test_a_folder_and_a_missing_file_are_named_as_such(tmp_path, refused):
    with refused(tmp_path, "folder"):
        read_mesh(tmp_path)
    with refused(tmp_path / "a.ply", "no such file"):
        read_mesh(tmp_path / "a.ply")


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
@given(place=st.floats(0, 1), damage=st.binary(min_size=1, max_size=4))
def test_damage_gives_a_valid_mesh_or_an_input_error(scratch, suffix, place, damage):
    path = scratch / f"a{suffix}"
    write_mesh(path, Mesh(POINTS, TRIANGLES))
    content = path.read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + damage + content[start + len(damage) :])
    try:
        mesh = read_mesh(path)
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert np.isfinite(mesh.vertices).all()
        assert np.isin(mesh.triangles, range(len(mesh.vertices))).all()
