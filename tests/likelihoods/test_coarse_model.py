import dataclasses

import numpy as np
import pytest

from gpjax_mm.likelihoods.coarse_model import coarse_model


@pytest.mark.parametrize("is_smooth", [True, False])
def test_nodes_move_as_the_basis_says_whether_or_not_it_factors(bone_model, is_smooth):
    rng = np.random.default_rng(0)
    noise = 0 if is_smooth else rng.normal(0, 1e-3, bone_model.basis.shape)
    coarse = coarse_model(dataclasses.replace(bone_model, basis=bone_model.basis + noise))
    assert (coarse.factors is not None) == is_smooth
    shape = np.float32(rng.standard_normal(bone_model.rank))
    for nodes in (coarse, coarse.relative_to(coarse.points[7], coarse.basis[7])):
        np.testing.assert_allclose(nodes.displacement(shape), nodes.basis @ shape, atol=1e-3)
