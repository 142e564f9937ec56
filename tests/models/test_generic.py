import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpjax_mm as mm

BONE = mm.example_bone(subdivisions=3)[0]


def test_the_modes_are_orthogonal_and_hold_no_rigid_motion():
    model, weights = mm.generic_model(BONE), BONE.vertex_weights()
    gram = np.einsum("n,ndr,nds->rs", weights, model.basis, model.basis, optimize=True)
    np.testing.assert_allclose(gram, np.diag(np.sort(np.diag(gram))[::-1]), atol=1e-3)
    moments = np.cross((BONE.vertices - BONE.centre())[..., None], model.basis, axis=1)
    assert np.abs(np.tensordot(weights, model.basis, 1)).max() < 1e-4
    assert np.abs(np.tensordot(weights, moments, 1)).max() < 1e-2


def test_the_prior_follows_the_units_and_pose_of_the_object():
    moved = Rotation.random(rng=0).apply(BONE.vertices) / 1000 + 1000
    models = mm.generic_model(BONE), mm.generic_model(BONE.with_vertices(moved))
    np.testing.assert_allclose(
        models[0].vertex_variances(), models[1].vertex_variances() * 1e6, 1e-3
    )


def test_a_rank_can_be_asked_for():
    assert [mm.generic_model(BONE, rank=rank).rank for rank in (1, 50, 400)] == [1, 50, 400]


def test_a_point_cloud_is_no_reference():
    with pytest.raises(mm.InputError, match="needs triangles"):
        mm.generic_model(mm.Mesh(BONE.vertices, np.zeros((0, 3))))
