import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import gpjax_mm as mm
from gpjax_mm.geometry.point_cloud import as_scan
from gpjax_mm.geometry.repair import repaired
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.topology import merged

CLEAN = mm.example_bone(1, subdivisions=3, posed=True)[0]


def ball(radius, centre=0.0):
    sphere = trimesh.creation.icosphere(2, radius)
    return mm.Mesh(sphere.vertices + centre, sphere.faces)


def spoiled(mesh, faults, rng):
    vertices, triangles = mesh.vertices, mesh.triangles.copy()
    some = triangles[rng.integers(len(triangles), size=9)]
    if "fins" in faults:
        tips = len(vertices) + np.arange(9)
        vertices = np.vstack([vertices, vertices[some[:, 0]] + 1.5])
        triangles = np.vstack([triangles, np.column_stack([some[:, :2], tips])])
    if "degenerate" in faults:
        triangles = np.vstack([triangles, some[:, [0, 0, 1]]])
    if "doubled" in faults:
        triangles = np.vstack([triangles, some, some[:, ::-1]])
    if "mixed" in faults:
        flipped = rng.random(len(triangles)) < 0.5
        triangles[flipped] = triangles[flipped][:, [0, 2, 1]]
    if "flipped" in faults:
        triangles = triangles[:, ::-1]
    mesh = mm.Mesh(vertices, triangles)
    if "speck" in faults:
        mesh = merged([mesh, ball(2, CLEAN.centre() + 150)])
    if "soup" in faults:
        corners = mesh.vertices[mesh.triangles].reshape(-1, 3)
        mesh = mm.Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    return mesh


FAULTS = ["fins", "degenerate", "doubled", "mixed", "flipped", "speck", "soup"]


@given(faults=st.sets(st.sampled_from(FAULTS)), seed=st.integers(0, 99), is_cut=st.booleans())
def test_a_spoiled_mesh_gives_the_samples_of_the_clean_one(faults, seed, is_cut):
    kept = (CLEAN.vertices[CLEAN.triangles, 0] > CLEAN.centre()[0]).all(axis=1) | (not is_cut)
    clean = mm.Mesh(CLEAN.vertices, CLEAN.triangles[kept])
    faults -= {"fins"} if is_cut else set()  # On an open edge a fin is more surface.
    found = sample_surface(repaired(spoiled(clean, faults, np.random.default_rng(seed))), 500)
    expected = sample_surface(clean, 500)
    np.testing.assert_allclose(found.points, expected.points, atol=1e-9)
    np.testing.assert_allclose(found.normals, expected.normals, atol=1e-9)


def test_the_lining_of_a_cavity_faces_into_it_and_a_neighbour_does_not():
    mesh = repaired(merged([ball(10), ball(6), ball(5, 20)]))
    volume = trimesh.Trimesh(mesh.vertices, mesh.triangles).volume
    np.testing.assert_allclose(volume, mm.volume(ball(1)) * (10**3 - 6**3 + 5**3))


def test_the_inner_wall_of_a_cut_shell_keeps_facing_inwards():
    shell = repaired(merged([ball(10), ball(6)]))
    half = shell.triangles[(shell.vertices[shell.triangles, 2] > 0).all(axis=1)]
    for triangles in (half, half[:, ::-1]):
        np.testing.assert_allclose(
            repaired(mm.Mesh(shell.vertices, triangles)).area_vectors(),
            mm.Mesh(shell.vertices, half).area_vectors(),
        )


def test_a_point_cloud_gets_the_area_and_the_normals_of_its_surface():
    mesh = mm.example_bone(1)[0]
    points = trimesh.sample.sample_surface(
        trimesh.Trimesh(mesh.vertices, mesh.triangles), 4000, seed=0
    )
    tiles = as_scan(mm.Mesh(points[0], np.empty((0, 3))))
    np.testing.assert_allclose(mm.area(tiles), mm.area(mesh), rtol=0.05)
    under = mm.locate(mesh, tiles.vertices[tiles.triangles].mean(axis=1)).triangle
    assert np.all(np.vecdot(tiles.area_vectors(), mesh.area_vectors()[under]) > 0)


def test_a_few_points_are_refused():
    with pytest.raises(mm.InputError, match="too few points"):
        as_scan(mm.Mesh(np.eye(3), np.empty((0, 3))))
