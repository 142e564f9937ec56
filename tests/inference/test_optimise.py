import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gpjax_mm.errors import InputError
from gpjax_mm.inference.optimise import maximize
from gpjax_mm.inference.residuals import LeastSquares, StandardNormal
from tests.inference import linear_gaussian as problem


def test_the_mode_of_a_linear_problem_is_its_mean():
    mode = maximize(problem.posterior(), problem.origin())
    np.testing.assert_allclose(problem.flat(mode), problem.MEAN, atol=1e-3)


def test_a_term_without_residuals_converges_beside_an_ill_conditioned_one():
    rng = np.random.default_rng(0)
    design = np.geomspace(1, 300, 40)[:, None] * np.linalg.qr(rng.normal(size=(40, 40)))[0]
    precision = design.T @ design + 1.5 * np.eye(40)

    def fit(centre):
        stiff = StandardNormal("x") + LeastSquares(lambda p: jnp.asarray(design) @ p["x"] - 1)
        posterior = stiff + (lambda p: -0.25 * jnp.sum((p["x"] - centre) ** 2))
        return maximize(posterior, {"x": jnp.zeros(40)}, lbfgs_steps=15)["x"]

    centres = 3 * rng.normal(size=(2, 40))
    errors = jax.jit(jax.vmap(fit))(centres) - np.linalg.solve(
        precision, (design.sum(axis=0) + 0.5 * centres).T
    ).T  # fmt: skip
    assert np.all(np.einsum("ni,ij,nj->n", errors, precision, errors) < 0.05**2)  # In sds.


def test_a_plain_function_is_maximized_within_its_support():
    def gamma(params):
        return 3 * jnp.log(params["x"]) - 20 * params["x"]

    assert maximize(gamma, {"x": 0.9})["x"] == pytest.approx(3 / 20, abs=1e-3)


def test_a_start_without_density_names_the_term():
    def barrier(params):
        return jnp.log(params["shape"][0])

    with pytest.raises(InputError, match="'barrier' has the log density -inf"):
        maximize(problem.posterior() + barrier, problem.origin())
    with pytest.raises(InputError, match="'least_squares' has the log density nan"):
        maximize(LeastSquares(lambda p: jnp.sqrt(p["x"])), {"x": -1.0})
    with pytest.raises(ValueError, match="'standard_normal' needs the block 'rotation'"):
        maximize(problem.posterior(), {"shape": jnp.zeros(2)})
    with pytest.raises(InputError, match="block 'shape' is not finite"):
        maximize(problem.posterior(), problem.origin() | {"shape": jnp.full(2, jnp.nan)})


def test_fitting_imports_neither_optax_nor_numpyro():
    script = (
        "import sys, gpjax_mm.inference.optimise, gpjax_mm.inference.summary;"
        "assert not {'optax', 'numpyro'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
