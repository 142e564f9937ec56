import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np

import gpjax_mm as mm
from gpjax_mm.inference.lbfgs import lbfgs
from gpjax_mm.inference.matrix_free import Diagonal, laplace_offset
from gpjax_mm.inference.optimise import climb
from gpjax_mm.inference.proposals.hamiltonian import hamiltonian

DESIGN = (2 * np.random.default_rng(0).normal(size=(3, 5))).astype(np.float32)
COVARIANCE = np.linalg.inv(np.eye(5) + DESIGN.T @ DESIGN)


def test_lbfgs_follows_rosenbrocks_valley():
    def cost(x):
        return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    np.testing.assert_allclose(lbfgs(cost, jnp.array([-1.2, 1.0, 0.5]), 150), 1, atol=1e-2)


def test_climb_solves_a_hundred_thousand_unknowns():
    precisions = np.geomspace(1, 1e4, 100_000, dtype=np.float32)
    posterior = mm.StandardNormal("x") + (lambda p: -0.5 * jnp.sum(precisions * (p["x"] - 1) ** 2))
    metric = Diagonal({"x": jnp.zeros(100_000)}, {"x": precisions**-0.4})
    mode = jax.jit(lambda metric: climb(posterior, metric, 30))(metric)["x"]
    np.testing.assert_allclose(mode, precisions / (1 + precisions), atol=0.01)


def test_laplace_offsets_have_the_inverse_gauss_newton_matrix_as_covariance():
    def draw(key):
        return laplace_offset(key, lambda p: [DESIGN @ p["x"]], {"x": jnp.linspace(0.2, 1, 5)}, 10)

    draws = jax.jit(jax.vmap(draw))(jr.split(jr.key(0), 20_000))["x"]
    np.testing.assert_allclose(np.cov(draws.T), COVARIANCE, atol=0.03)


def test_the_hamiltonian_proposal_keeps_its_target_under_a_wrong_metric():
    posterior = mm.StandardNormal("x") + (lambda p: -0.5 * jnp.sum((DESIGN @ p["x"]) ** 2))
    proposal = hamiltonian(
        posterior, Diagonal({"x": jnp.ones(5)}, {"x": jnp.full(5, 0.6)}), step=0.35
    )
    before = np.random.default_rng(1).multivariate_normal(np.zeros(5), COVARIANCE, 20_000)

    def step(key, x):
        return mm.mh_step(posterior, proposal, mm.mh_init(posterior, proposal, key, {"x": x}))

    after = jax.jit(jax.vmap(step))(jr.split(jr.key(0), len(before)), before).params["x"]
    assert 0.3 < np.mean(np.abs(after - before) > 1e-4) < 0.95  # The ratio has work to do.
    np.testing.assert_allclose(after.mean(axis=0), 0, atol=0.025)
    spreads = [np.var(draws @ DESIGN.T, axis=0) for draws in (before, after)]
    np.testing.assert_allclose(*spreads, rtol=0.04)
