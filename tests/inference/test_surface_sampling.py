"""The samplers on real meshes, whose closest points make the posterior rough and nonlinear."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
import trimesh
from scipy import stats
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.seed_grid import Search
from gpjax_mm.inference.composition import as_prior, fix
from gpjax_mm.inference.diagnostics import ess
from gpjax_mm.inference.laplace import laplace
from gpjax_mm.inference.metropolis import mh_init, mh_run
from gpjax_mm.inference.noise import Normal
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.proposals.rotation import rotation_walk
from gpjax_mm.inference.residuals import LeastSquares, StandardNormal
from gpjax_mm.inference.tempering import Ladder
from gpjax_mm.likelihoods.pose import UniformRotation
from gpjax_mm.likelihoods.surface import surface
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.rotations import rotate, rotation_matrix


def self_match(subdivisions, bend):
    """An ellipsoid against itself. Once bent, its only symmetry is a half turn about z."""
    sphere = trimesh.creation.icosphere(subdivisions)
    x, y, z = sphere.vertices.T
    bent = np.column_stack([0 * x, x * z, (1.5 * x + y) * x - z])
    mesh = Mesh(sphere.vertices * [3, 2.5, 2] + bend * bent, sphere.faces)
    stretches = 0.05 * np.stack([sphere.vertices * axis for axis in np.eye(3)], axis=-1)
    model = LowRankGP(mesh, mesh.vertices, np.float32(stretches))
    term = surface(model, mesh, noise=Normal(0.15), observations=10.0)
    return dataclasses.replace(term, samples=32, rough=True)


def test_tempering_weighs_both_poses_of_a_symmetric_object():
    def lean(params):
        return 0.75 * rotation_matrix(params["rotation"])[0, 0]

    # Symmetry gives both poses the same evidence, so the odds are the prior's: exp(1.5) to one.
    posterior = UniformRotation() + as_prior(lean) + self_match(1, bend=1)
    posterior = fix(posterior, {"shape": np.zeros(3), "translation": np.zeros(3)})
    ladder = Ladder(posterior, rotation_walk(0.1), np.geomspace(1, 0.004, 8))
    state = ladder.init(jr.key(0), {"rotation": np.array([0, 0, np.pi])}, num_warmup=300)
    draws = np.array(ladder.run(state, 15_000)[1]["rotation"][300:])

    angles = Rotation.from_rotvec(draws).magnitude()
    assert np.all((angles < 0.6) | (angles > np.pi - 0.6))
    upright, expected = angles < 0.6, 1 / (1 + np.exp(-1.5))
    count = ess(upright[None])
    assert count > 80
    tolerance = 4 * np.sqrt(expected * (1 - expected) / count)
    assert upright.mean() == pytest.approx(expected, abs=tolerance)


def test_simulation_based_calibration_passes_only_with_the_true_noise():
    """Talts et al. (2018): the truth's rank among the draws of its posterior is uniform."""
    simulations, kept, thinning, noise = 120, 19, 3, 0.03
    blocks = ("rotation", "shape", "translation")
    prior = StandardNormal("rotation") + StandardNormal("shape") + StandardNormal("translation")
    # Sharp rims would give the signed distances several modes, which one short chain cannot cover.
    term, probes = self_match(2, bend=0), np.arange(0, 162, 8)

    def gaps(white):
        """Signed distances from some of the model's nodes to the target."""
        model, matrix = term.model, rotation_matrix(0.02 * white["rotation"])
        nodes = rotate(matrix, (model.points + model.displacement(white["shape"]))[probes])
        nodes += 0.05 * white["translation"]
        match = term.target.match(jax.lax.stop_gradient(nodes), Search())
        outward = jnp.sign(jnp.sum(match.direction * model.normals[probes], axis=1))
        return outward * jnp.sum(match.direction * (nodes - match.point), axis=1)

    @eqx.filter_jit
    @eqx.filter_vmap(in_axes=(0, None))
    def ranks(key, assumed_noise):
        truth_key, noise_key, chain_key = jr.split(key, 3)
        truth = dict(zip(blocks, jr.normal(truth_key, (3, 3)), strict=True))
        observed = gaps(truth) + noise * jr.normal(noise_key, probes.shape)
        posterior = prior + LeastSquares(lambda p: gaps(p) - observed, Normal(assumed_noise))
        start = dict.fromkeys(blocks, jnp.zeros(3))
        proposal = ICP(posterior, laplace(posterior, start), length=1.5, max_steps=4)
        state = mh_init(posterior, proposal, chain_key, start)
        draws = mh_run(posterior, proposal, state, 20 + kept * thinning)[1]
        below = jax.tree.map(lambda x, true: jnp.sum(x[20::thinning] < true, axis=0), draws, truth)
        return jnp.concatenate(list(below.values()))

    def least_p_value(assumed_noise):
        quintiles = (
            np.asarray(ranks(jr.split(jr.key(0), simulations), np.array(assumed_noise))) // 4
        )
        return stats.chisquare(
            np.sum(quintiles[None] == np.arange(5)[:, None, None], 1)
        ).pvalue.min()

    assert least_p_value(noise) > 0.01 / 9 > least_p_value(noise / 3)
