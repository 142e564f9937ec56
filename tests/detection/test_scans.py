import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import detectors, photos
from gpjax_mm.errors import InputError
from gpjax_mm.workflows.detection.scan_views import Studio, looking_at

TURN, SHIFT = Rotation.from_rotvec([2.0, -1.0, 0.7]), np.array([40.0, -7.0, 3.0])
SQUARE = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\n"
QUARTERS = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]])


def test_a_textured_scan_in_metres_is_found_in_any_pose(shared):
    folder = shared / "data"
    face = mm.read_mesh(folder / "ict_face/mean.ply")
    basis = np.zeros((len(face.vertices), 3, 1), np.float32)
    model = mm.LowRankGP(
        face, face.vertices, basis, mm.read_landmarks(folder / "ict_face/mean.json")
    )
    scan = detectors.read_scan(folder / "head_scans/james.ply")
    moved = scan.mesh.with_vertices(TURN.apply(scan.mesh.vertices) / 1000 + SHIFT)
    assert scan.is_coloured
    found = detectors.align_scan(model, dataclasses.replace(scan, mesh=moved))
    truth = mm.read_landmarks(folder / "head_scans/james.json").select(found.landmarks.ids)
    gaps = found.landmarks.points - TURN.apply(truth.points) / 1000 - SHIFT
    assert np.median(np.linalg.norm(gaps, axis=1)) < 0.004
    squares = np.einsum("ki,kij,kj->k", gaps, np.linalg.inv(found.landmarks.covariances), gaps)
    assert np.mean(squares < 6.25) >= 0.7  # Within their 90% regions.


def test_maps_in_calibrated_photographs_give_the_pose_despite_false_peaks():
    model = photos.example_face().shape
    ids, rng = model.landmarks.ids, np.random.default_rng(0)
    scan = model.reference.with_vertices(TURN.apply(model.mean) + SHIFT)
    truth = TURN.apply(model.landmarks.points) + SHIFT
    axes = (Rotation.from_euler("y", [[-15], [20]], degrees=True) * TURN.inv()).as_matrix()
    cameras = [looking_at(SHIFT, each, 130).cropped(np.array([-90, -20]), 0.5) for each in axes]
    pictures = [photos.Photo(np.full((600, 800, 3), row, np.uint8)) for row in (0, 1)]

    def detector(pixels):
        true = detectors.Candidate.from_points(cameras[pixels[0, 0, 0]].project(truth), 3)
        maps = np.maximum(0.8 * true.maps, true.maps[rng.permutation(len(ids))])
        return detectors.Detections(ids, [dataclasses.replace(true, maps=maps)])

    found = detectors.align_scan(
        model, scan, [*zip(pictures, cameras, strict=True)], detector=detector
    )
    assert np.degrees((Rotation.from_matrix(found.rotation) * TURN.inv()).magnitude()) < 3
    posed = found.scale * model.landmarks.points @ found.rotation.T + found.translation
    assert np.linalg.norm(posed - truth, axis=1).mean() < 2
    assert np.linalg.norm(found.landmarks.select(ids).points - truth, axis=1).mean() < 2


def test_a_scan_with_no_face_gives_none():
    model, bone = photos.example_face(16).shape, mm.example_bone()[0]
    assert detectors.align_scan(model, bone) is None
    assert detectors.align_scan(model, mm.Mesh(bone.vertices, np.empty((0, 3)))) is None


@pytest.mark.parametrize("layout", ["obj", "ply", "beside"])
def test_each_kind_of_texture_is_seen_the_right_way_up(tmp_path, layout):
    photos.write_image(tmp_path / "a_texture.png", QUARTERS.repeat(8, 0).repeat(8, 1))
    (path := tmp_path / "a.obj").write_text(SQUARE + "f 1 2 3 4\n")
    mesh = mm.read_mesh(path)
    uv = (mesh.vertices[mesh.triangles, :2] + 1) / 2
    if layout == "obj":
        corners = "vt 1 1\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl skin\nf 1/2 2/3 3/1 4/4\n"
        path.write_text(f"mtllib a.mtl\n{SQUARE}{corners}")
        (tmp_path / "a.mtl").write_text("newmtl skin\nmap_Kd a_texture.png\n")
    elif layout == "ply":
        header = "ply\nformat ascii 1.0\ncomment TextureFile a_texture.png\nelement vertex 4\n"
        header += "".join(f"property float {axis}\n" for axis in "xyz") + "element face 2\n"
        header += "property list uchar int vertex_indices\nproperty list uchar float texcoord\n"
        rows = (
            " ".join(map(str, [3, *t, 6, *c.ravel()]))
            for t, c in zip(mesh.triangles, uv, strict=True)
        )
        body = SQUARE.replace("v ", "") + "\n".join(rows)
        (path := tmp_path / "a.ply").write_text(f"{header}end_header\n{body}\n")
    else:
        np.save(tmp_path / "a_triangle_uv.npy", uv)
    picture = Studio(detectors.read_scan(path))(looking_at(np.zeros(3), np.eye(3), 1)).picture
    np.testing.assert_allclose(picture[64::128, 64::128], QUARTERS / 255, atol=0.01)
    (tmp_path / "a_texture.png").unlink()
    assert not detectors.read_scan(path).is_coloured


def test_vertex_colours_are_read_and_a_wrong_table_is_named(tmp_path):
    mesh = mm.Mesh(np.eye(3), [[0, 1, 2]])
    mm.write_mesh(path := tmp_path / "a.ply", mesh, np.eye(3))
    np.testing.assert_allclose(detectors.read_scan(path).colours, np.eye(3))
    photos.write_image(tmp_path / "a_texture.jpg", QUARTERS)
    np.save(tmp_path / "a_triangle_uv.npy", np.zeros((5, 3, 2)))
    with pytest.raises(InputError, match=r"a_triangle_uv\.npy: .* not \(1, 3, 2\)"):
        detectors.read_scan(path)
