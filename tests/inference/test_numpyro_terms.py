import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoMultivariateNormal
from scipy import stats

from gpjax_mm.inference.composition import shares, temper
from gpjax_mm.inference.diagnostics import ess
from gpjax_mm.inference.numpyro_terms import constrain, numpyro_model, numpyro_term, unconstrain
from tests.inference import linear_gaussian as problem


def waiting(times):
    limit = numpyro.sample("limit", dist.Gamma(3.0, 2.0))
    rate = numpyro.sample("rate", dist.Uniform(0.0, limit))
    numpyro.deterministic("wait", 1 / rate)
    numpyro.sample("times", dist.Exponential(rate), obs=times)


def test_constrained_sites_carry_their_jacobians_even_where_one_bounds_another():
    times, limit, rate = np.array([0.5, 2.0]), 1.7, 0.4
    posterior = numpyro_term(waiting, times)
    params = unconstrain(posterior, {"limit": limit, "rate": rate, "other": 5.0})
    assert params["rate"] == pytest.approx(np.log(rate / (limit - rate)), rel=1e-5)
    expected = {"limit": limit, "rate": rate, "other": 5.0, "wait": 1 / rate}
    assert {k: float(v) for k, v in constrain(posterior, params).items()} == pytest.approx(expected)

    jacobian = limit * rate * (1 - rate / limit)
    prior = stats.gamma.logpdf(limit, 3, scale=0.5) - np.log(limit) + np.log(jacobian)
    data = stats.expon.logpdf(times, scale=1 / rate).sum()
    parts = shares(temper(posterior, 0.5), params)
    assert parts["waiting_prior"] == pytest.approx(prior, rel=1e-5)
    assert parts["waiting_data"] == pytest.approx(data / 2, rel=1e-5)


def test_a_missing_or_discrete_site_is_named():
    with pytest.raises(ValueError, match="'waiting_prior' needs the block 'rate'"):
        numpyro_term(waiting, 1.0)({"limit": jnp.zeros(())})
    with pytest.raises(ValueError, match="'side' is discrete"):
        numpyro_term(lambda: numpyro.sample("side", dist.Bernoulli(0.5)))({"side": jnp.zeros(())})


def test_our_terms_give_the_closed_form_under_nuts():
    model = numpyro_model(problem.posterior(), problem.origin())
    mcmc = MCMC(NUTS(model), num_warmup=200, num_samples=3000, progress_bar=False)

    @jax.jit  # One program, where NumPyro would compile each step of its start by itself.
    def run(key):
        mcmc.run(key)
        return problem.flat(mcmc.get_samples())

    draws = np.asarray(run(jr.key(0)))
    problem.assert_moments(draws, count=ess((draws - problem.MEAN)[None] ** 2).min())


def test_our_terms_give_the_closed_form_under_svi():
    def model():
        sizes = {"rotation": 3, "shape": 2}
        params = {
            k: numpyro.sample(k, dist.Normal().expand([n]).to_event()) for k, n in sizes.items()
        }
        numpyro.factor("data", problem.likelihood()(params))

    guide = AutoMultivariateNormal(model)
    svi = SVI(model, guide, numpyro.optim.Adam(lambda step: 0.05 * 0.998**step), Trace_ELBO(16))

    @jax.jit
    def run(key):
        first = svi.init(key)
        last, _ = jax.lax.scan(lambda state, _: svi.update(state), first, length=2500)
        fitted = guide.get_posterior(svi.get_params(last))
        return fitted.mean, fitted.covariance_matrix

    mean, covariance = run(jr.key(0))
    np.testing.assert_allclose(mean, problem.MEAN, atol=0.03)
    np.testing.assert_allclose(covariance, problem.COVARIANCE, atol=0.03)
