import numpy as np
import pytest
import trimesh

import gpjax_mm as mm
from gpjax_mm.geometry.detail import NormalField, detail_heights
from gpjax_mm.geometry.locate import Locator
from gpjax_mm.geometry.topology import merged

SPHERE = trimesh.creation.icosphere(4)
FIELD = NormalField(mm.Mesh(50 * SPHERE.vertices, SPHERE.faces))
RIPPLES = np.sin(6 * SPHERE.vertices).prod(axis=1)


def heights_for(scan):
    scan, count = Locator(scan), len(RIPPLES)
    first = FIELD.offsets(scan, np.zeros(count), 8.0, 0.5)
    return detail_heights(FIELD, scan, first, np.ones(count), 8.0, 0.5), first


@pytest.mark.parametrize(("noise", "error"), [(0, 0.02), (0.3, 0.18)])
def test_ripples_are_followed_and_noise_is_not(noise, error):
    rough = RIPPLES + noise * np.random.default_rng(0).normal(size=len(RIPPLES))
    heights, _ = heights_for(FIELD.moved(rough))
    assert np.std(heights - RIPPLES) < error


def test_the_edge_of_a_hole_pulls_nothing():
    z = SPHERE.vertices[:, 2]
    scan = mm.Mesh(51 * SPHERE.vertices, SPHERE.faces[(z[SPHERE.faces] < 0).all(axis=1)])
    heights, first = heights_for(scan)
    assert first.seen[z < -0.1].all()
    assert not first.seen[z > 0.05].any()
    np.testing.assert_allclose(heights[z < -0.1], 1, atol=0.05)
    assert np.abs(heights[z > 0.9]).max() < 0.25


def test_a_thin_wall_is_matched_on_the_side_that_faces_the_same_way():
    outer = mm.Mesh(51.2 * SPHERE.vertices, SPHERE.faces)
    inner = mm.Mesh(50.2 * SPHERE.vertices, SPHERE.faces[:, ::-1])
    np.testing.assert_allclose(np.median(heights_for(merged([outer, inner]))[0]), 1.2, atol=0.05)


def test_no_triangle_is_turned_over():
    plunge = -70 * np.exp(-np.sum((SPHERE.vertices - SPHERE.vertices[0]) ** 2, axis=1) / 0.1)
    before = FIELD.mesh.area_vectors()
    assert (
        np.vecdot(before, FIELD.moved(plunge).area_vectors()).min()
        < 0.1 * np.vecdot(before, before).min()
    )
    safe = FIELD.without_folds(plunge)
    assert np.all(
        np.vecdot(before, FIELD.moved(safe).area_vectors()) >= 0.2 * np.vecdot(before, before)
    )
    assert safe.min() < -15
