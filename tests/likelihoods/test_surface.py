import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm.geometry.patch import prepare_patch
from gpjax_mm.inference.residuals import AbstractResidualTerm

TARGET = mm.example_bone(3)[0]


@pytest.fixture(scope="module")
def params(bone_model):
    shape = 0.5 * np.random.default_rng(0).normal(size=bone_model.rank)
    blocks = {"shape": shape, "rotation": [0.02, -0.05, 0.1], "translation": [1.0, -1.0, 2.0]}
    return {name: jnp.array(value) for name, value in blocks.items()}


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_term_measures_both_ways_between_the_full_meshes(bone_model, params, mirrored):
    term = mm.surface(bone_model, TARGET, mirrored=mirrored)
    fit = TARGET.with_vertices(mm.posed_vertices(bone_model, params, mirrored=mirrored))
    squares = [
        a.vertex_weights() @ mm.locate(b, a.vertices).distances ** 2
        for a, b in ((fit, TARGET), (TARGET, fit))
    ]
    rms = jax.jit(type(term).rms_distance)(term, params)
    np.testing.assert_allclose(rms, np.sqrt(np.mean(squares)), rtol=0.04)


def test_the_written_jacobian_is_the_automatic_one(bone_model, params):
    term = mm.surface(bone_model, TARGET, mirrored=True)
    _, written = jax.jit(type(term).linearise)(term, params)
    _, automatic = jax.jit(AbstractResidualTerm.linearise)(term, params)
    for block in params:
        np.testing.assert_allclose(written[block], automatic[block], atol=1e-3)


def test_the_gradient_integrates_to_the_change_in_density(bone_model, params):
    term, times = mm.surface(bone_model, TARGET), jnp.linspace(0.5, 1, 101)

    def along(time):
        return term(jax.tree.map(lambda block: time * block, params))

    values, slopes = jax.jit(lambda: jax.lax.map(jax.value_and_grad(along), times))()
    np.testing.assert_allclose(np.trapezoid(slopes, times), values[-1] - values[0], rtol=0.01)


def test_the_density_does_not_depend_on_the_number_of_vertices(bone_model, params):
    finer = mm.Mesh(*trimesh.remesh.subdivide(TARGET.vertices, TARGET.triangles))
    density = jax.jit(lambda term: term(params))
    values = [density(mm.surface(bone_model, mesh)) for mesh in (TARGET, finer)]
    np.testing.assert_allclose(*values, rtol=0.03)


def test_a_partial_term_measures_from_the_target_and_moves_its_pieces(bone_model, params):
    heights = TARGET.vertices[TARGET.triangles, 2]
    ends = [mm.Mesh(TARGET.vertices, TARGET.triangles[(s * heights > 30).all(1)]) for s in (1, -1)]
    term = mm.surface(bone_model, prepare_patch(ends))
    params = params | {"pieces": jnp.array([0.03, 0.0, -0.02, 1.0, 0.5, -1.0])}
    (values, _), written = jax.jit(type(term).linearise)(term, params)
    points = np.array(term.target.points + term.target.centre)
    turn, pivot = Rotation.from_rotvec(np.array(params["pieces"][:3])), ends[1].centre()
    lower = points[:, 2] < 0
    points[lower] = turn.apply(points[lower] - pivot) + pivot + params["pieces"][3:]
    fit = TARGET.with_vertices(mm.posed_vertices(bone_model, params))
    assert np.abs(np.abs(values) - mm.locate(fit, points).distances).mean() < 0.1
    _, automatic = jax.jit(AbstractResidualTerm.linearise)(term, params)
    for block in params:
        np.testing.assert_allclose(written[block], automatic[block], atol=1e-3)


def test_a_model_of_colours_is_refused(bone_model):
    colours = mm.LowRankGP(bone_model.reference, 0 * bone_model.mean, bone_model.basis)
    with pytest.raises(mm.InputError, match="not the shape of a surface"):
        mm.surface(colours, TARGET)
