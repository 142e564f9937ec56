import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpjax_mm.inference.composition import as_prior, fix, free, named, shares, temper
from gpjax_mm.inference.metropolis import mh_init, mh_run
from gpjax_mm.inference.noise import Normal
from gpjax_mm.inference.noise_scale import infer_noise
from gpjax_mm.inference.optimise import maximize
from gpjax_mm.inference.proposals.icp import icp
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals, StandardNormal
from tests.inference import linear_gaussian as problem

POINT = np.float32([0.3, -0.2, 0.9, 1.1, -0.4])
DATA_PRECISION = problem.PRECISION - np.eye(5)


class Repeats(AbstractResidualTerm):
    observed: jax.Array
    weights: jax.Array
    noise: Normal

    def residuals(self, params):
        return Residuals(params["level"] - self.observed, self.weights)


def repeats(scale=1.0):
    observed = np.random.default_rng(0).normal(2, 0.4, 12)
    return Repeats(np.float32(observed), np.linspace(0.2, 1.5, 12, dtype="f"), Normal(scale))


@eqx.filter_jit
def last_draws(posterior, mode, chains=2000):
    proposal = icp(posterior, mode)

    def chain(key):
        return mh_run(posterior, proposal, mh_init(posterior, proposal, key, mode), 40)[0].params

    return jax.vmap(chain)(jr.split(jr.key(0), chains))


@given(st.floats(0, 5, width=32, allow_subnormal=False))
def test_tempering_weights_the_data_and_keeps_gauss_newton(weight):
    params = problem.blocks(POINT)
    tempered = temper(problem.posterior(), weight)
    assert tempered.has_residuals
    value, _, precision = eqx.filter_jit(type(tempered).expand)(tempered, params)
    expected = -POINT @ POINT / 2 + weight * problem.likelihood()(params)
    assert value == pytest.approx(float(expected), rel=1e-5)
    np.testing.assert_allclose(precision, np.eye(5) + weight * DATA_PRECISION, atol=1e-4)


def test_shares_are_named_and_add_up():
    def tilt(params):
        return params["shape"][0]

    params = problem.blocks(POINT)
    posterior = sum([problem.prior(), 0.5 * named("clicks", problem.likelihood())]) + as_prior(tilt)
    parts = shares(temper(posterior, 0.1), params)
    assert list(parts) == ["standard_normal", "standard_normal_2", "clicks", "tilt"]
    assert parts["clicks"] == pytest.approx(0.05 * problem.likelihood()(params))
    assert parts["tilt"] == POINT[3]
    assert sum(shares(posterior, params).values()) == pytest.approx(posterior(params))


def test_fixing_a_block_gives_the_conditional_to_gauss_newton_and_icp():
    held = {"rotation": POINT[:3]}
    conditional = fix(problem.prior(), held) + problem.likelihood()
    covariance = np.linalg.inv(problem.PRECISION[3:, 3:])
    shift = covariance @ problem.PRECISION[3:, :3] @ (POINT[:3] - problem.MEAN[:3])
    mode = maximize(conditional, {"shape": np.zeros(2)})
    np.testing.assert_allclose(mode["shape"], problem.MEAN[3:] - shift, atol=1e-3)
    problem.assert_moments(last_draws(conditional, mode)["shape"], mode["shape"], covariance)

    draws = {"shape": np.float32([[0, 1], [2, 0]])}
    precision = eqx.filter_jit((2 * conditional).precision_over)(draws)
    np.testing.assert_allclose(precision, 2 * problem.PRECISION[3:, 3:], atol=1e-4)
    params = problem.blocks(POINT)
    assert free(conditional, "rotation")(params) == pytest.approx(problem.posterior()(params))


def test_the_inferred_noise_has_the_posterior_that_quadrature_gives():
    term, scale = repeats(), 20.0  # The stated scale is fifty times too large.
    posterior = StandardNormal("level") + infer_noise(0.8 * repeats(scale), sd=2.0)
    level, log_factor = np.meshgrid(np.linspace(0, 4, 801), np.linspace(-6, -1, 1001))
    sd = scale * np.exp(log_factor)
    squares = np.sum(term.weights * (level[..., None] - term.observed) ** 2, axis=-1)
    data = -squares / (2 * sd**2) - term.weights.sum() * np.log(sd)
    density = np.exp(0.8 * data - level**2 / 2 - log_factor**2 / 8).ravel()
    grid = np.column_stack([level.ravel(), log_factor.ravel()])

    mode = maximize(posterior, {"level": 0.0, "log_noise": 0.0})
    np.testing.assert_allclose(
        [mode["level"], mode["log_noise"]], grid[density.argmax()], atol=0.01
    )
    draws = last_draws(posterior, mode)
    problem.assert_moments(
        np.column_stack([draws["level"], draws["log_noise"]]),
        np.average(grid, axis=0, weights=density),
        np.cov(grid.T, aweights=density, ddof=0),
        count=1000,  # Half of them, since the tails are heavier than a normal's.
    )


def test_composed_terms_pass_through_plain_jit_and_vmap_without_recompiling():
    traces = []

    @jax.jit
    def evaluate(posterior, params):
        traces.append(1)
        return posterior(params)

    def build(weight):
        noisy = StandardNormal("level") + infer_noise(named("gauge", weight * repeats()))
        return fix(temper(noisy, weight), {"level": weight})

    params, weights = {"log_noise": jnp.zeros(())}, [0.2, 0.7]
    values = [evaluate(build(weight), params) for weight in weights]
    assert len(traces) == 1
    stacked = jax.tree.map(lambda *leaves: jnp.array(leaves), *map(build, weights))
    np.testing.assert_allclose(jax.vmap(evaluate, (0, None))(stacked, params), values, rtol=1e-6)


def test_a_mode_is_found_to_double_precision_under_x64():
    with jax.enable_x64(True):
        term = repeats()
        posterior = fix(infer_noise(0.5 * term), {"log_noise": 0.3})
        level = maximize(posterior, {"level": 0})["level"]
    expected = np.average(np.float64(term.observed), weights=np.float64(term.weights))
    assert float(level) == pytest.approx(expected, abs=1e-7)
    assert level.dtype == np.float64


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: -1 * p, "weight is one finite number"),
        (lambda p: temper(p, np.ones(2)), "weight is one finite number"),
        (lambda p: p + "prior", "A term is a callable"),
        (lambda p: p({"shape": POINT}), "Term 'standard_normal' needs the block 'rotation'"),
        (lambda p: (p + (lambda q: q["shape"]))(problem.origin()), "sum it to a scalar"),
        (lambda p: fix(p, {"shape": POINT[:2]})(problem.origin()), "'shape' is fixed"),
        (lambda p: fix(p, {"x": 1.0}) + fix(p, {"x": 2.0}), "Both sides fix the block 'x'"),
        (lambda p: free(p, "shape"), "'shape' is not fixed"),
        (lambda p: infer_noise(problem.prior()), "needs residuals with a noise scale"),
        (lambda p: infer_noise(infer_noise(p)), "already the block 'log_noise'"),
    ],
)
def test_a_wrong_composition_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(problem.posterior())
