import jax
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import gpjax_mm as mm
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.seed_grid import Search


def brute_force(mesh, points):
    corners = mesh.vertices[mesh.triangles]
    feet = (trimesh.triangles.closest_point(corners, np.tile(p, (len(corners), 1))) for p in points)
    return np.array(
        [np.linalg.norm(f - p, axis=1).min() for f, p in zip(feet, points, strict=True)]
    )


def around(mesh, sd, count=300):
    samples = sample_surface(mesh, count)
    noise = np.random.default_rng(0).normal(size=(count, 3))
    return samples.points + sd * mesh.radius() * noise, samples.normals


def from_trimesh(mesh):
    return mm.Mesh(mesh.vertices, mesh.faces)


BONE = mm.example_bone(subdivisions=3)[0]
MESHES = {
    "bone": BONE,
    "soup": mm.Mesh(BONE.vertices[BONE.triangles].reshape(-1, 3), np.arange(3840).reshape(-1, 3)),
    "open": mm.Mesh(BONE.vertices, BONE.triangles[:700]),
    "box": from_trimesh(trimesh.creation.box((1, 2, 3))),
    "thin plate": from_trimesh(trimesh.creation.box((1, 1, 0.01)).subdivide().subdivide()),
    "slivers": from_trimesh(trimesh.creation.cylinder(1, 30, sections=64)),
    "micrometres": BONE.with_vertices(BONE.vertices * 1e3),
    "metres": BONE.with_vertices(BONE.vertices * 1e-3),
}


@pytest.mark.parametrize("name", MESHES)
def test_closest_points_near_the_surface_agree_with_brute_force(name):
    mesh = MESHES[name]
    points, _ = around(mesh, 0.01)
    truth, tolerance = brute_force(mesh, points), 1e-5 * mesh.radius()
    match = jax.jit(mm.closest_points)(mm.prepare_surface(mesh), points)
    for found in (match.distance, mm.locate(mesh, points).distances):
        assert np.all(found > truth - tolerance)
        assert np.mean(found < truth + tolerance) > 0.98
        assert np.max(found - truth) < 0.005 * mesh.radius()
    corners = mesh.vertices[mesh.triangles[match.triangle]]
    interpolated = np.einsum("qk,qkd->qd", match.weights, corners)
    np.testing.assert_allclose(match.point, interpolated, atol=tolerance)
    along = np.abs(np.sum(match.direction * (points - match.point), axis=1))
    np.testing.assert_allclose(along, match.distance, atol=tolerance)


def test_far_queries_are_off_by_little():
    points, _ = around(BONE, 1.0)
    match = jax.jit(mm.closest_points)(mm.prepare_surface(BONE), points)
    np.testing.assert_allclose(match.distance, brute_force(BONE, points), rtol=0.03)


@given(st.integers(0, 10_000))
def test_one_triangle_gives_its_closest_point_from_every_region(seed):
    rng = np.random.default_rng(seed)
    mesh, points = mm.Mesh(rng.normal(size=(3, 3)), [[0, 1, 2]]), 2 * rng.normal(size=(40, 3))
    found = mm.locate(mesh, points)
    np.testing.assert_allclose(found.distances, brute_force(mesh, points), atol=1e-4)
    assert np.all(found.weights > -1e-6)


def test_locate_keeps_its_precision_far_from_the_origin():
    points, _ = around(BONE, 0.01)
    far = mm.locate(BONE.with_vertices(BONE.vertices + 1e8), points + 1e8)
    np.testing.assert_allclose(far.distances, mm.locate(BONE, points).distances, atol=1e-4)


def test_meshes_of_any_size_stack_and_a_large_one_keeps_its_surface():
    large = mm.example_bone(subdivisions=6)[0]
    stacked = mm.stack([MESHES["box"], large])
    points, _ = around(large, 0.01)
    distances = jax.jit(jax.vmap(mm.closest_points, (0, None)))(stacked, points).distance
    np.testing.assert_allclose(distances[0], brute_force(MESHES["box"], points), rtol=1e-3)
    np.testing.assert_allclose(distances[1], mm.locate(large, points).distances, atol=0.05)


def test_a_mesh_without_area_is_refused():
    with pytest.raises(mm.InputError, match="no triangle with an area"):
        mm.prepare_surface(mm.Mesh(np.outer(np.arange(3), [1, 2, 3]), [[0, 1, 2]]))


@pytest.mark.parametrize("path", ["vsd_femur/meshes/z050_L.ply", "vsd_hip/meshes/z001_R.ply"])
def test_the_search_of_a_fit_has_a_short_tail_on_real_bones(shared, path):
    mesh = mm.read_mesh(shared / "data" / path)
    points, normals = around(mesh, 0.005, 5000)
    surface = mm.prepare_surface(mesh)
    found = jax.jit(lambda s: s.match(points - s.centre, Search(normals)))(surface).distance
    assert np.mean(found - mm.locate(mesh, points).distances > 0.1) < 0.003
