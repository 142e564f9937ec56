import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from gpjax_mm.inference.checking import check_proposal
from gpjax_mm.inference.proposals.combinators import mixture
from gpjax_mm.inference.proposals.crank_nicolson import crank_nicolson
from gpjax_mm.inference.proposals.random_walk import random_walk
from tests.inference import linear_gaussian as problem


def test_a_right_proposal_passes_and_is_shown_beside_the_built_in_ones():
    check = check_proposal(crank_nicolson(problem.exact(), 0.6), problem.exact(), steps=4)
    assert check
    assert str(check).startswith("PASSED: crank_nicolson(laplace)")
    assert "built-in random_walk" in str(check)
    assert check.mixing["built-in icp"].worst_ess > check.mixing["built-in random_walk"].median_ess


def test_the_mixing_of_an_autoregression_is_its_closed_form():
    def shrink(key, params):
        old = problem.exact().whiten(params)
        new = 0.8 * old + 0.6 * jr.normal(key, (5,))
        return problem.exact().unwhiten(new), jnp.sum(new**2 - old**2) / 2

    checks = [
        check_proposal(shrink, problem.exact(), compare=False, false_alarm=0.1, seed=seed)
        for seed in range(10)
    ]
    assert sum(not check for check in checks) <= 3  # The 99% quantile of Binomial(10, 0.1).
    median = np.mean([check.mixing["shrink"].median_ess for check in checks])
    assert median == pytest.approx(100 * (1 - 0.8) / (1 + 0.8), rel=0.05)


def test_the_thesis_s_uncorrected_icp_step_fails():
    def icp_step(key, params):
        flat, unravel = ravel_pytree(params)
        _, gradient, precision = problem.posterior().expand(params)
        return unravel(flat + 0.5 * jnp.linalg.solve(precision, gradient)), 0.0

    proposal = mixture((0.98, random_walk({"shape": 0.5, "rotation": 0.5})), (0.02, icp_step))
    check = check_proposal(proposal, problem.exact(), compare=False)
    assert not check
    assert str(check).startswith("FAILED")


def test_a_missing_jacobian_fails_in_a_large_block():
    def scale(key, params):
        return {"shape": params["shape"] * jnp.exp(0.01 * jr.normal(key))}, 0.0

    check = check_proposal(scale, {"shape": np.zeros(100)}, compare=False, chains=500)
    assert check.verdict == "biased"


@pytest.mark.parametrize("size", [0.0, 1e-3, 1e4, np.nan])
def test_a_proposal_that_hardly_moves_never_passes(size):
    check = check_proposal(jax.tree_util.Partial(jump, np.array(size)), {"x": 0.0}, compare=False)
    assert check.verdict == "inconclusive"
    assert ("gave NaN" in str(check)) == np.isnan(size)


def jump(size, key, params):
    return {"x": params["x"] + size * jr.normal(key)}, 0.0
