import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from numpyro.infer import MCMC

from gpjax_mm.errors import InputError
from gpjax_mm.inference.diagnostics import ess
from gpjax_mm.inference.metropolis import mh_init, mh_run
from gpjax_mm.inference.numpyro_kernel import MetropolisHastings
from gpjax_mm.inference.residuals import StandardNormal

START = {"a": np.zeros(3), "b": np.ones(2)}
POSTERIOR = StandardNormal("a") + StandardNormal("b")
WARMUP, SAMPLES = 10, 30


def jitter(key, params):
    noise = 0.7 * jr.normal(key, (5,))
    return {"a": params["a"] + noise[:3], "b": params["b"] + noise[3:]}, 0.0


def sampler(posterior=POSTERIOR, proposal=jitter, start=START, **options):
    defaults = {"num_warmup": WARMUP, "num_samples": SAMPLES, "progress_bar": False}
    return MCMC(MetropolisHastings(posterior, proposal, start=start), **defaults | options)


def plain_draws(key, steps=SAMPLES, posterior=POSTERIOR):
    state = mh_init(posterior, jitter, key, START, WARMUP)
    return mh_run(posterior, jitter, state, WARMUP + 2 * SAMPLES)[1]["a"][WARMUP:][:steps]


@pytest.mark.parametrize("method", ["sequential", "vectorized", jax.vmap])
def test_every_chain_method_gives_the_draws_of_the_plain_step(method):
    keys = jr.split(jr.key(0))
    mcmc = sampler(num_chains=2, chain_method=method, thinning=3)
    mcmc.run(keys)
    expected = [plain_draws(key)[2::3] for key in keys]
    np.testing.assert_allclose(mcmc.get_samples(group_by_chain=True)["a"], expected, atol=1e-5)
    assert mcmc.sampler.summary(mcmc.last_state).proposed == {"jitter": 2 * SAMPLES}


def test_parallel_chains_give_the_draws_of_the_plain_step():
    script = (
        "from tests.inference.test_numpyro_kernel import *;"
        "assert jax.device_count() == 2;"
        "test_every_chain_method_gives_the_draws_of_the_plain_step('parallel')"
    )
    environment = os.environ | {
        "JAX_NUM_CPU_DEVICES": "2",
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    }
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0


def test_a_resumed_run_continues_the_chain_and_shows_its_progress(capsys):
    mcmc = sampler(start=None)
    mcmc.progress_bar = True  # The constructor turns it off in CI.
    mcmc.warmup(jr.key(0), init_params=START)
    draws = []
    for _ in range(2):
        mcmc.run(mcmc.post_warmup_state.rng_key)
        mcmc.post_warmup_state = mcmc.last_state
        draws.append(mcmc.get_samples()["a"])
    expected = plain_draws(jr.key(0), 2 * SAMPLES)
    np.testing.assert_allclose(np.concatenate(draws), expected, atol=1e-5)
    assert "acceptance 0." in capsys.readouterr().err

    halved = MetropolisHastings(0.5 * POSTERIOR, jitter).refresh(mcmc.last_state)
    assert halved.log_density == pytest.approx(mcmc.last_state.log_density / 2)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_numpyro_and_arviz_read_the_run(capsys):
    import arviz

    mcmc = sampler(num_chains=3, chain_method="vectorized", start=None)
    # NumPyro lets this unbatched start through, because its first block has three entries.
    mcmc.run(jr.PRNGKey(0), init_params=START, extra_fields=("best_log_density",))
    mcmc.print_summary()
    assert "b[1]" in capsys.readouterr().out
    data = arviz.from_numpyro(mcmc)
    assert data.posterior["b"].shape == (3, SAMPLES, 2)
    assert np.all(data.sample_stats["best_log_density"] >= data.sample_stats["log_density"])
    summary = mcmc.sampler.summary(mcmc.last_state)
    assert summary.best_log_density == data.sample_stats["best_log_density"].max()
    assert POSTERIOR(summary.best_params) == pytest.approx(summary.best_log_density)


def test_a_whole_run_can_be_jitted_and_vmapped_over_posteriors():
    def draws(weight):
        mcmc = sampler(weight * POSTERIOR)
        mcmc.run(jr.key(0))
        return mcmc.get_samples()["a"]

    batch = jax.jit(jax.vmap(draws))(jnp.array([1.0, 4.0]))
    np.testing.assert_allclose(batch[0], plain_draws(jr.key(0)), atol=1e-5)
    np.testing.assert_allclose(batch[1], plain_draws(jr.key(0), posterior=4 * POSTERIOR), atol=1e-5)


def test_a_stuck_chain_is_reported():
    def leap(key, params):
        return params | {"a": params["a"] + 1e3}, 0.0

    mcmc = sampler(proposal=leap)
    mcmc.run(jr.key(0))
    summary = mcmc.sampler.summary(mcmc.last_state)
    assert summary.stuck == (0,)
    assert "STUCK" in str(summary)
    assert mcmc.sampler.get_diagnostics_str(mcmc.last_state) == "stuck"
    assert np.all(ess(mcmc.get_samples(group_by_chain=True)["a"]) == 0)


def test_wrong_starts_are_explained():
    with pytest.raises(ValueError, match="needs a start"):
        sampler(start=None).run(jr.key(0))
    with pytest.raises(TypeError, match="init_params=start"):
        sampler().run(jr.key(0), START)
    with pytest.raises(IndexError, match="leading axis of chains"):
        mcmc = sampler(lambda p: p["a"][0], num_chains=3, chain_method="sequential")
        mcmc.run(jr.key(0), init_params=START)

    def barrier(params):
        return jnp.log(params["b"][0])

    starts = {"a": np.zeros((2, 3)), "b": np.array([[1.0, 1.0], [-1.0, 1.0]])}
    with pytest.raises(InputError, match="'barrier' has the log density nan"):
        mcmc = sampler(POSTERIOR + barrier, num_chains=2, chain_method="vectorized")
        mcmc.run(jr.key(0), init_params=starts)
