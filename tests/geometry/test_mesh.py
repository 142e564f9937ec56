import numpy as np
import trimesh

import gpjax_mm as mm
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.topology import boundary_edges, neighbours

BONE = mm.example_bone()[0]
PEER = trimesh.Trimesh(BONE.vertices, BONE.triangles, process=False)


def test_area_and_centre_agree_with_trimesh_and_ignore_unused_vertices():
    mesh = mm.Mesh(np.vstack([BONE.vertices, [1e4, 0, 0]]), BONE.triangles)
    np.testing.assert_allclose(mesh.vertex_areas().sum(), PEER.area)
    np.testing.assert_allclose(mesh.centre(), PEER.centroid, atol=1e-9)
    np.testing.assert_allclose(mesh.radius(), BONE.radius())


def test_samples_are_spread_by_area():
    np.testing.assert_allclose(sample_surface(BONE, 20_000).points.mean(0), PEER.centroid, atol=0.1)


def test_neighbours_agree_with_trimesh():
    across = neighbours(BONE.triangles)
    pairs = {frozenset((row, other)) for row, others in enumerate(across) for other in others}
    assert pairs == set(map(frozenset, PEER.face_adjacency))
    assert boundary_edges(across) == 0
    assert boundary_edges(neighbours(BONE.triangles[1:])) == 3


def test_a_simplified_mesh_stays_on_the_surface_in_any_units():
    for scale in (1e-3, 1.0, 1e3):
        mesh = BONE.with_vertices(BONE.vertices * scale + 1e3 * scale)
        coarse = mm.simplify(mesh, 1000)
        assert len(coarse.triangles) <= 1000
        assert mm.locate(coarse, mesh.vertices).distances.mean() < 0.2 * scale
