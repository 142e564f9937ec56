import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_normal

import gpjax_mm as mm
from gpjax_mm.likelihoods.pose import UniformRotation


def test_the_landmark_posterior_is_gp_regression(bone_model):
    seen = mm.example_bone(4)[1].select(["spur", "head", "outer_condyle"])
    root = np.random.default_rng(0).normal(size=(3, 3, 3))
    seen = mm.Landmarks(seen.ids, seen.points, root @ root.transpose(0, 2, 1) + np.eye(3))
    posterior = mm.prior(bone_model) + mm.landmarks(bone_model, seen)
    mode = mm.maximize(posterior, {"shape": jnp.zeros(bone_model.rank)})
    regressed = bone_model.condition(seen)
    np.testing.assert_allclose(bone_model.values(mode["shape"]), regressed.mean, atol=2e-3)
    spread = bone_model.basis @ np.asarray(mm.laplace(posterior, mode).root)
    np.testing.assert_allclose(np.sum(spread**2, (1, 2)), regressed.vertex_variances(), rtol=1e-3)


def test_landmarks_recover_a_mirrored_pose(bone_model):
    truth = {"rotation": jnp.array([0.4, 0.9, -0.3]), "translation": jnp.array([5.0, 40, -7])}
    centre, known = bone_model.reference.centre(), bone_model.landmarks
    turned = Rotation.from_rotvec(np.array(truth["rotation"])).apply(
        (known.points - centre) * [-1, 1, 1]
    )
    seen = mm.Landmarks(known.ids, turned + centre + truth["translation"])
    term = mm.landmarks(bone_model, seen, sd=0.1, mirrored=True)
    posterior = mm.fix(term, {"shape": jnp.zeros(bone_model.rank)})
    found = mm.maximize(posterior, jax.tree.map(jnp.zeros_like, truth))
    for block, value in truth.items():
        np.testing.assert_allclose(found[block], value, atol=1e-3)


def test_ids_that_the_model_lacks_are_named(bone_model):
    with pytest.raises(mm.InputError, match="no landmark named 'knee'"):
        mm.landmarks(bone_model, mm.Landmarks(["head", "knee"], np.zeros((2, 3))))


def test_the_rotation_prior_gives_the_angles_of_uniform_rotations():
    angles = np.linspace(1e-3, np.pi, 400)
    logs = jax.vmap(lambda a: UniformRotation()({"rotation": a * jnp.array([0.6, 0, 0.8])}))(angles)
    density = np.exp(logs) * angles**2
    expected = (1 - np.cos(angles)) / np.pi
    np.testing.assert_allclose(density / np.trapezoid(density, angles), expected, atol=1e-4)


def test_the_pose_term_is_normal_in_the_turn_from_its_centre():
    centre, turn, shift = np.array([0.0, 3.0, 0.5]), np.array([0.1, 0.2, 0]), np.array([1.0, 2, 3])
    term = mm.pose(rotation=centre, rotation_sd=0.2, translation_sd=5.0)
    rotation = (Rotation.from_rotvec(centre) * Rotation.from_rotvec(turn)).as_rotvec()
    expected = multivariate_normal(np.zeros(6), np.repeat([0.04, 25], 3)).logpdf([*turn, *shift])
    np.testing.assert_allclose(term({"rotation": rotation, "translation": shift}), expected, 1e-4)
