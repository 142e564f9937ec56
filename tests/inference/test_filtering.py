import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from gpjax_mm.inference.metropolis import mh_init, mh_step
from gpjax_mm.inference.proposals.filtering import filtered
from gpjax_mm.inference.skipping import density_where
from gpjax_mm.inference.terms import AbstractTerm


class Counted(AbstractTerm):
    """A normal around `centre` that notes each evaluation that really runs."""

    centre: jax.Array
    note: object

    def __call__(self, params):
        kind = jax.ShapeDtypeStruct((), np.float32)
        gap = jax.pure_callback(
            self.note, kind, params["x"] - self.centre, vmap_method="sequential"
        )
        return -(gap**2) / 2


def counter():
    calls = []
    return calls, lambda value: calls.append(value) or value


def leap(key, params):
    return {"x": params["x"] + 20 * jr.normal(key)}, 0.0


@pytest.mark.parametrize(("targets", "chains"), [(None, None), (None, 16), (3, 20)])
def test_only_candidates_that_pass_the_filter_reach_the_costly_term(targets, chains):
    calls, note = counter()
    steps = 50

    def chain(centre, key):
        proposal = filtered(leap, lambda params: -((params["x"] - centre) ** 2) / 2)
        state = mh_init(lambda params: 0.0, proposal, key, {"x": centre})

        def step(state, _):
            return mh_step(Counted(centre, note), proposal, state), None

        return jax.lax.scan(step, state, length=steps)[0].accepted

    def target(centre, key):
        return jax.vmap(chain, (None, 0))(centre, jr.split(key, chains))

    if targets:
        keys = jr.split(jr.key(0), targets)
        accepted = jax.jit(jax.vmap(target))(100.0 * np.arange(targets), keys)
    else:
        accepted = jax.jit(target if chains else chain)(jnp.ones(()), jr.key(0))
    # The filter equals the posterior, so all that pass are accepted. A last round may be padded.
    passed, padding = int(accepted.sum()), steps * (-(-accepted.size // 16) - 1)
    assert 0 < passed <= len(calls) <= passed + padding < 0.2 * steps * accepted.size


def test_a_later_stage_runs_only_on_what_the_earlier_ones_pass():
    calls, note = counter()
    proposal = filtered(leap, lambda params: -(params["x"] ** 2), Counted(jnp.zeros(()), note))
    keys = jr.split(jr.key(0), 160)
    ratios = jax.jit(jax.vmap(lambda key: proposal(key, {"x": jnp.zeros(())})[1]))(keys)
    # Two evaluations a candidate, and 4% of them pass the first stage: one round of ten.
    assert 0 < np.isfinite(ratios).sum() <= len(calls) <= 2 * 10


@jax.jit
def table(needed, weights, points):
    def entry(needed, weight, point):
        return density_where(needed, lambda params: jnp.sum(weight * params["x"]), {"x": point})

    return jax.vmap(jax.vmap(entry, (0, None, 0)), (0, 0, None))(needed, weights, points)


@given(arrays(bool, (3, 7)))
def test_skipping_gives_each_member_of_a_nested_batch_its_own_density(needed):
    weights, points = np.arange(6.0).reshape(3, 2), np.arange(14.0).reshape(7, 2)
    expected = np.where(needed, weights @ points.T, -np.inf)
    np.testing.assert_array_equal(table(needed, weights, points), expected)
