import jax
import jax.random as jr
import numpy as np
import pytest
from numpyro.infer import MCMC

from gpjax_mm.inference.diagnostics import ess
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.numpyro_kernel import ParallelTempering
from gpjax_mm.inference.proposals.crank_nicolson import crank_nicolson
from gpjax_mm.inference.proposals.random_walk import random_walk
from gpjax_mm.inference.residuals import StandardNormal
from gpjax_mm.inference.tempering import Ladder
from tests.inference import linear_gaussian as problem

RIGHT, WIDTH = 0.75, 0.03


def two_peaks(params):
    """The prior is the same at both peaks, so the posterior has their weights."""
    peaks = -0.5 * ((params["x"] - np.array([-1, 1])) / WIDTH) ** 2
    return jax.nn.logsumexp(peaks + np.log([1 - RIGHT, RIGHT]))


def test_both_modes_get_their_weights_in_numpyro_s_loop():
    posterior, walk = StandardNormal("x") + two_peaks, random_walk({"x": 0.1})
    kernel = ParallelTempering(posterior, walk, np.geomspace(1, 1e-3, 6), start={"x": -1.0})
    options = {"num_chains": 4, "chain_method": "vectorized", "progress_bar": False}
    mcmc = MCMC(kernel, num_warmup=500, num_samples=5000, **options)
    mcmc.run(jr.key(0))
    draws = np.asarray(mcmc.get_samples(group_by_chain=True)["x"])
    count = ess(draws > 0)
    assert count > 500
    assert np.mean(draws > 0) == pytest.approx(RIGHT, abs=4.5 * np.sqrt(0.75 * 0.25 / count))
    assert np.abs(draws).std() == pytest.approx(WIDTH, rel=4.5 / np.sqrt(2 * count))

    state = mcmc.last_state
    assert np.all(state.swap_rates > 0.3)
    densities = mcmc.get_extra_fields()["log_density"]
    np.testing.assert_allclose(densities, jax.vmap(posterior)(mcmc.get_samples()), atol=1e-4)
    assert kernel.summary(state).best_log_density >= densities.max()
    refreshed = kernel.refresh(state).rungs.log_density
    np.testing.assert_allclose(refreshed, state.rungs.log_density, atol=1e-4)
    legacy = state._replace(rng_key=jr.split(jr.PRNGKey(1), 4))  # NumPyro resumes with either kind.
    resumed = jax.eval_shape(lambda state: kernel.sample(state, (), {}), legacy)
    assert resumed.rungs.rng_key.dtype == state.rungs.rng_key.dtype
    assert "least swap rate 0." in kernel.get_diagnostics_str(jax.tree.map(lambda x: x[0], state))


def test_every_rung_samples_its_tempered_posterior_with_a_proposal_of_its_own():
    weights = [1.0, 0.4, 0.1]
    precisions = [np.eye(5) + weight * (problem.PRECISION - np.eye(5)) for weight in weights]
    ladder = Ladder(
        problem.posterior(),
        [crank_nicolson(Laplace(problem.origin(), np.float32(p / 1.5)), 0.5) for p in precisions],
        weights,
    )

    def chain(key):
        return problem.flat(ladder.run(ladder.init(key, problem.origin()), 100)[0].rungs.params)

    draws = jax.jit(jax.vmap(chain))(jr.split(jr.key(0), 1000))
    for rung, (weight, precision) in enumerate(zip(weights, precisions, strict=True)):
        covariance = np.linalg.inv(precision)
        mean = weight * covariance @ problem.PRECISION @ problem.MEAN
        problem.assert_moments(draws[:, rung], mean, covariance)


@pytest.mark.parametrize(
    ("proposal", "weights", "message"),
    [
        (crank_nicolson, [0.1, 1], "fall from 1"),
        (crank_nicolson, [1], "fall from 1"),
        (crank_nicolson, [1, 0], "must be positive"),
        (lambda: [crank_nicolson()], [1, 0.1], "2 rungs but 1 proposals"),
        (lambda: [crank_nicolson(), crank_nicolson("x")], [1, 0.1], "in their numbers only"),
    ],
)
def test_a_wrong_ladder_is_explained(proposal, weights, message):
    with pytest.raises(ValueError, match=message):
        Ladder(problem.posterior(), proposal(), weights)
