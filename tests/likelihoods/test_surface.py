import jax
import numpy as np
import pytest
import trimesh
from scipy import stats
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm.geometry.patch import prepare_patch
from gpjax_mm.inference.residuals import AbstractResidualTerm
from gpjax_mm.likelihoods.coarse_model import CoarseModel

TARGET = mm.example_bone(3)[0]


@pytest.fixture(scope="module")
def params(bone_model):
    shape = 0.5 * np.random.default_rng(0).normal(size=bone_model.rank)
    blocks = {"shape": shape, "rotation": [0.02, -0.05, 0.1], "translation": [1.0, -1.0, 2.0]}
    return {name: np.float32(value) for name, value in blocks.items()}


@jax.jit
def measure(term, params):
    """The root mean square distance, the log density and its gradient, in one program."""
    (density, gradient), rms = jax.value_and_grad(term)(params), term.rms_distance(params)
    return rms, density, gradient


@pytest.fixture
def linearise_twice(monkeypatch):
    """Written and automatic. They share each search, as two could break a tie differently."""

    def search_once(owner):
        search, found = owner.match, []

        def match(*arguments):
            found[:] = found or [search(*arguments)]
            return found[0]

        monkeypatch.setattr(owner, "match", match)

    search_once(CoarseModel)
    search_once(mm.Surface)
    return jax.jit(
        lambda t, params: (t.linearise(params), AbstractResidualTerm.linearise(t, params))
    )


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_term_measures_both_ways_between_the_full_meshes(bone_model, params, mirrored):
    term = mm.surface(bone_model, TARGET, mirrored=mirrored)
    fit = TARGET.with_vertices(mm.posed_vertices(bone_model, params, mirrored=mirrored))
    squares = [
        a.vertex_weights() @ mm.locate(b, a.vertices).distances ** 2
        for a, b in ((fit, TARGET), (TARGET, fit))
    ]
    rms, density, _ = measure(term, params)
    np.testing.assert_allclose(rms, np.sqrt(np.mean(squares)), rtol=0.04)
    expected = term.observations * stats.norm.logpdf(rms, scale=term.noise.scale)
    np.testing.assert_allclose(density, expected, rtol=1e-3)


def test_the_written_jacobian_is_the_automatic_one(bone_model, params, linearise_twice):
    term = mm.surface(bone_model, TARGET, mirrored=True)
    (_, written), (_, automatic) = linearise_twice(term, params)
    for block in params:
        np.testing.assert_allclose(written[block], automatic[block], atol=1e-3)


def test_the_gradient_integrates_to_the_change_in_density(bone_model, params):
    term, times = mm.surface(bone_model, TARGET), np.linspace(0.5, 1, 101)
    values, slopes = [], []
    for time in times:
        _, value, gradient = measure(term, {k: np.float32(time * x) for k, x in params.items()})
        values.append(value)
        slopes.append(sum(np.dot(gradient[block], params[block]) for block in params))
    np.testing.assert_allclose(np.trapezoid(slopes, times), values[-1] - values[0], rtol=0.01)


def test_the_density_does_not_depend_on_the_number_of_vertices(bone_model, params):
    finer = mm.Mesh(*trimesh.remesh.subdivide(TARGET.vertices, TARGET.triangles))
    values = [measure(mm.surface(bone_model, mesh), params)[1] for mesh in (TARGET, finer)]
    np.testing.assert_allclose(*values, rtol=0.03)


def test_a_partial_term_measures_from_the_target_and_moves_its_pieces(
    bone_model, params, linearise_twice
):
    heights = TARGET.vertices[TARGET.triangles, 2]
    ends = [mm.Mesh(TARGET.vertices, TARGET.triangles[(s * heights > 30).all(1)]) for s in (1, -1)]
    term = mm.surface(bone_model, prepare_patch(ends))
    params = params | {"pieces": np.float32([0.03, 0.0, -0.02, 1.0, 0.5, -1.0])}
    ((values, _), written), (_, automatic) = linearise_twice(term, params)
    points = np.array(term.target.points + term.target.centre)
    turn, pivot = Rotation.from_rotvec(np.array(params["pieces"][:3])), ends[1].centre()
    lower = points[:, 2] < 0
    points[lower] = turn.apply(points[lower] - pivot) + pivot + params["pieces"][3:]
    fit = TARGET.with_vertices(mm.posed_vertices(bone_model, params))
    assert np.abs(np.abs(values) - mm.locate(fit, points).distances).mean() < 0.1
    for block in params:
        np.testing.assert_allclose(written[block], automatic[block], atol=1e-3)


def test_a_model_of_colours_is_refused(bone_model):
    colours = mm.LowRankGP(bone_model.reference, 0 * bone_model.mean, bone_model.basis)
    with pytest.raises(mm.InputError, match="not the shape of a surface"):
        mm.surface(colours, TARGET)
