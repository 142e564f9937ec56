import numpy as np
import pytest
import trimesh

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.frames import landmarks_in_frame_of
from gpjax_mm.io.landmarks import read_landmarks
from gpjax_mm.io.meshes import read_mesh

SPHERE = trimesh.creation.icosphere(2, radius=20)
CENTRE = np.array([100.0, 50.0, 10.0])
ON_MESH = SPHERE.vertices[:4] + CENTRE
TURN = np.array([-1, -1, 1])


def ball(space, centre=CENTRE):
    return Mesh(SPHERE.vertices + centre, SPHERE.faces, space)


def test_declared_systems_convert_points_and_covariances():
    covariances = np.broadcast_to(np.eye(3) + 0.5, (4, 3, 3))
    stored = Landmarks("abcd", ON_MESH * TURN, covariances, "RAS")
    found, notes = landmarks_in_frame_of(ball("LPS"), stored, "a")
    np.testing.assert_array_equal(found.points, ON_MESH)
    np.testing.assert_array_equal(found.covariances[0, 0], [1.5, 0.5, -0.5])
    assert (found.space, notes) == ("LPS", [])


@pytest.mark.parametrize(
    ("signs", "space", "note"), [(1, "RAS", "kept as RAS"), (TURN, "LPS", "from RAS to LPS")]
)
def test_an_untagged_mesh_is_in_the_system_that_puts_landmarks_on_it(signs, space, note):
    stored = Landmarks("abcd", ON_MESH * signs, space="RAS")
    found, notes = landmarks_in_frame_of(ball(None), stored, "a")
    np.testing.assert_array_equal(found.points, ON_MESH)
    assert found.space == space
    assert len(notes) == 1
    assert note in notes[0]


def test_landmarks_stay_as_stored_where_both_systems_fit():
    stored = Landmarks("abcd", SPHERE.vertices[:4] + 0.1, space="RAS")
    found, _ = landmarks_in_frame_of(ball(None, centre=0), stored, "a")
    np.testing.assert_array_equal(found.points, stored.points)


def test_a_joint_centre_far_from_the_surface_passes():
    found, notes = landmarks_in_frame_of(ball(None), Landmarks("c", [CENTRE]), "a")
    assert found.points.tolist() == [CENTRE.tolist()]
    assert "unless they are inner points" in notes[0]


def test_landmarks_that_fit_better_when_turned_are_refused():
    mesh = ball(None, centre=np.array([5, 0, 0]))
    with pytest.raises(InputError, match="likely cause is RAS against LPS"):
        landmarks_in_frame_of(mesh, Landmarks("abcd", mesh.vertices[:4] * TURN), "a")


@pytest.mark.parametrize(
    ("mesh", "points", "space", "cause"),
    [
        (ball(None), ON_MESH * TURN, None, "likely cause is RAS against LPS"),
        (ball("LPS"), ON_MESH, "RAS", "likely cause is RAS against LPS"),
        (ball(None), ON_MESH * 1000, "RAS", "other units"),
        (ball(None, centre=0), SPHERE.vertices[:4] / 1000, None, "other units"),
        (ball(None), ON_MESH[:, :2], None, "2D"),
    ],
)
def test_landmarks_off_their_mesh_are_refused(refused, mesh, points, space, cause):
    with refused("a.fcsv", cause):
        landmarks_in_frame_of(mesh, Landmarks("abcd", points, space=space), "a.fcsv")


def test_real_ras_landmarks_inside_an_untagged_skull_stay_as_stored(shared):
    stored = read_landmarks(shared / "samples" / "SCP1_Endo.fcsv")
    found, _ = landmarks_in_frame_of(read_mesh(shared / "samples" / "SCP1.ply"), stored, "a")
    np.testing.assert_array_equal(found.points, stored.points)
