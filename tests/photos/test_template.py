from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import photos
from gpjax_mm.geometry.topology import boundary_edges, neighbours

FACE = photos.example_face(32)


def normals(mesh):
    sums = np.zeros_like(mesh.vertices)
    np.add.at(sums, mesh.triangles, mesh.area_vectors()[:, None])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@pytest.mark.parametrize("turn", [(0, 0, 0), (np.pi / 2, 0, 0), (1.0, 2.0, -0.5)])
def test_units_axes_and_winding_make_no_difference(turn):
    shape, matrix = FACE.shape, Rotation.from_rotvec(turn).as_matrix() / 1000

    def move(points):
        return points @ matrix.T + [3, -2, 1]

    moved = mm.LowRankGP(
        mm.Mesh(move(shape.reference.vertices), shape.reference.triangles[:, ::-1]),
        move(shape.mean),
        matrix @ shape.basis,
        mm.Landmarks(shape.landmarks.ids, move(shape.landmarks.points)),
    )
    ours, theirs = (
        photos.prepare_face(photos.FaceModel(s, None, FACE.colour)).face for s in (shape, moved)
    )
    assert np.array_equal(ours.triangles, theirs.triangles)
    # Only the face itself says which way is up in a frame that is askew.
    slack = 0.03 if turn[1] else 1e-5
    np.testing.assert_allclose(theirs.vertices.mean, ours.vertices.mean, atol=slack)
    np.testing.assert_allclose(theirs.vertices.basis, ours.vertices.basis, atol=slack / 10)


def test_the_bending_is_the_slope_of_the_normals():
    face = photos.prepare_face(FACE).face
    mean, basis = np.float64(face.vertices.mean), np.float64(face.vertices.basis)
    before = normals(mm.Mesh(mean, face.triangles))
    after = normals(mm.Mesh(mean + 1e-5 * basis[..., 3], face.triangles))
    slope = np.array(face.bending[..., 3])
    slope -= before * np.sum(slope * before, axis=1, keepdims=True)
    np.testing.assert_allclose((after - before) / 1e-5, slope, atol=1e-4)


def test_a_shape_alone_gets_closed_eyes_dark_hollows_and_nearly_symmetric_colours():
    mesh = FACE.mesh()
    x, y, _ = mesh.vertices[mesh.triangles].mean(axis=1).T
    holed = mm.Mesh(mesh.vertices, mesh.triangles[np.hypot(np.abs(x) - 31, y - 27) > 8])
    template = photos.prepare_face(replace(FACE.shape, reference=holed))
    closed, whole = (
        boundary_edges(neighbours(np.array(m.triangles))) for m in (template.face, mesh)
    )
    assert closed == whole
    assert len(template.face.vertices.mean) == len(mesh.vertices) + 2
    colour = template.model.colour
    grid = colour.basis.reshape(32, 32, -1)
    assert np.sum((grid - grid[:, ::-1]) ** 2) < 0.25 * np.sum((grid + grid[:, ::-1]) ** 2)
    x, y, _ = np.abs(mesh.vertices - [0, -15, 0]).T
    around_nose, cheeks = colour.mean[(x < 25) & (y < 15), 0], colour.mean[(x > 50) & (y < 15), 0]
    assert around_nose.min() < 0.95 * cheeks.mean()


def test_only_a_model_that_is_far_looser_than_faces_is_restrained():
    tight = replace(FACE, shape=replace(FACE.shape, basis=FACE.shape.basis / 2))
    assert not photos.prepare_face(tight).shape_priors.terms
    generic = mm.generic_model(FACE.mesh(), FACE.shape.landmarks, rank=60)
    (term,) = photos.prepare_face(photos.FaceModel(generic, None, FACE.colour)).shape_priors.terms
    covariance = np.linalg.inv(np.eye(60) + np.array(term.root).T @ np.array(term.root))
    nose = generic.at(generic.landmarks.select(["30"]).points)[1][0]
    sideways, forwards = np.sqrt(np.diag(nose @ covariance @ nose.T))[[0, 2]]
    assert sideways < 1.5 < forwards < 6
