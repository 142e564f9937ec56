from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import photos
from gpjax_mm.io import render_parameters as rps
from gpjax_mm.rendering.light import harmonics
from gpjax_mm.workflows.photo.scenes import angles_of, camera_in, light_in, scene_of

FACE = photos.example_face(16)
MESH = FACE.mesh()
COLOURS = np.random.default_rng(0).integers(0, 256, (3, *MESH.vertices.shape)) / 255


@pytest.mark.parametrize("name", ["face.h5", "face.h5.json"])
def test_a_face_model_comes_back_and_is_a_shape_model_too(tmp_path, name):
    mm.write_model(tmp_path / name, FACE)
    again = photos.read_face_model(tmp_path / name)
    assert again.shape.landmarks.ids == FACE.shape.landmarks.ids
    for part, model in FACE.parts.items():
        np.testing.assert_allclose(again.parts[part].mean, model.mean)
        np.testing.assert_allclose(again.parts[part].basis, model.basis, atol=1e-5)
    assert mm.read_model(tmp_path / name).rank == FACE.shape.rank


def test_the_shape_is_where_both_statismo_and_scalismo_faces_look(tmp_path):
    mm.write_model(tmp_path / "face.h5", FACE)
    with h5py.File(tmp_path / "face.h5") as file:
        assert file["model/pcaBasis"] == file["shape/model/pcaBasis"]
        assert file["color/representer"].attrs["name"] == b"gravis::MeshColorRepresenter"
        assert all(f"{part}/version/minorVersion" in file for part in ("shape", "expression"))


def test_a_basel_file_gives_all_its_parts(shared):
    model = photos.read_face_model(shared / "samples/random-momo.h5")
    with h5py.File(shared / "samples/random-momo.h5") as file:
        mean = file["shape/model/mean"][()] + file["expression/model/mean"][()]
    assert list(model.parts) == ["shape", "expression", "colour"]
    np.testing.assert_allclose(model.mesh().vertices.ravel(), mean, atol=1e-6)


def test_vertex_colours_are_read_from_each_format(tmp_path):
    mm.write_mesh(tmp_path / "a.ply", MESH, COLOURS[0], sd=MESH.vertices[:, 0])
    rows = np.hstack([MESH.vertices, COLOURS[0]])
    np.savetxt(tmp_path / "a.obj", rows, "v" + " %.9g" * 6)
    rows[:, 3:] *= 255
    np.savetxt(tmp_path / "a.off", rows, "%.9g", header=f"COFF\n{len(rows)} 0 0", comments="")
    for name in ("a.ply", "a.obj", "a.off"):
        np.testing.assert_allclose(
            photos.read_vertex_colours(tmp_path / name), COLOURS[0], atol=1e-6
        )
    with pytest.raises(mm.InputError, match="colours need a PLY file"):
        mm.write_mesh(tmp_path / "b.obj", MESH, COLOURS[0])


@pytest.mark.parametrize("angles", [(30, 10, -20), (-100, -15, 170), (89, 3, 3)])
def test_angles_follow_scalismo_through_the_profile(angles):
    yaw, pitch, roll = np.radians(angles)
    rotation = rps.Placement((0, 0, 0), pitch, yaw, roll, 1).rotation()
    np.testing.assert_allclose(np.degrees(angles_of(rotation[None])[0]), angles)


def test_render_parameters_keep_a_camera_and_a_light(tmp_path):
    rng = np.random.default_rng(1)
    turn = Rotation.from_rotvec([0.2, 0.5, -0.1]).as_matrix()
    camera = photos.Camera(turn, np.array([20.0, -10, -600]), np.array(900.0), np.array([320, 240]))
    blocks = {"light": rng.normal(size=27), "shape": np.ones(2), "colour": np.ones(3)}
    scene = scene_of(camera, (640, 480), blocks)
    photos.write_render_parameters(tmp_path / "a.rps", scene)
    again = photos.read_render_parameters(tmp_path / "a.rps")
    assert replace(again, directional_light=None) == scene
    np.testing.assert_allclose(
        again.to_pixels(MESH.vertices), camera.project(MESH.vertices), atol=1e-3
    )

    lens = replace(scene.camera, principal_point=(0.1, -0.2), sensor_size=(36, 20))
    moved = replace(scene, camera=lens, view=rps.Placement((5, 9, 40), 0.1, -0.2, 0.3, 1))
    pixels = camera_in(moved).project(MESH.vertices)
    np.testing.assert_allclose(pixels, moved.to_pixels(MESH.vertices), atol=1e-3)
    world = np.array([[0.6, 0, 0.8]])
    lit = harmonics(world @ moved.view.rotation()) @ light_in(moved)
    np.testing.assert_allclose(lit, harmonics(world) @ blocks["light"].reshape(9, 3), atol=1e-4)


@pytest.mark.parametrize(
    ("first", "ids"), [("0", map(str, range(68))), ("1", map(str, range(1, 69)))]
)
def test_an_ibug_file_gets_the_models_numbers_and_our_pixels(tmp_path, first, ids):
    rows = "".join(f"{n + 1} {n + 11}\n" for n in range(68))
    (tmp_path / "a.pts").write_text(f"version: 1\nn_points: 68\n{{\n{rows}}}\n")
    landmarks = photos.read_pixel_landmarks(tmp_path / "a.pts", tuple(ids))
    assert landmarks.select([first]).points.tolist() == [[0.5, 10.5]]
