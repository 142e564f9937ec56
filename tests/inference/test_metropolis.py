import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

from gpjax_mm.errors import InputError
from gpjax_mm.inference.metropolis import mh_init, mh_run, mh_step
from gpjax_mm.inference.proposals.combinators import mixture
from gpjax_mm.inference.proposals.crank_nicolson import crank_nicolson
from gpjax_mm.inference.proposals.filtering import filtered
from gpjax_mm.inference.summary import summarise
from tests.inference import linear_gaussian as problem


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda p: p, r"must return \(params, log_ratio\)"),
        (lambda p: ({"shape": p["shape"]}, 0.0), "dropped the block 'rotation'"),
        (lambda p: (p | {"pose": p["shape"]}, 0.0), "added the unknown block 'pose'"),
        (
            lambda p: (p | {"shape": p["shape"][:1]}, 0.0),
            r"turned block 'shape' .* to float32\[1\]",
        ),
        (lambda p: (p | {"shape": p["shape"].astype(int)}, 0.0), "turned block 'shape' .* int32"),
        (lambda p: (p | {"shape": [0.0, 0.0]}, 0.0), "turned block 'shape' .* list"),
        (lambda p: (p, p["shape"]), "returned a log ratio of"),
        (lambda p: (p["pose"], 0.0), "needs the block 'pose'"),
    ],
)
def test_a_malformed_result_names_the_proposal_and_the_block(result, message):
    def mine(key, params):
        return result(params)

    posterior, proposal = problem.prior(), mixture((1, mine))
    state = mh_init(posterior, proposal, jr.key(0), problem.origin())
    with pytest.raises((TypeError, ValueError), match=f"Proposal 'mine' {message}"):
        jax.eval_shape(lambda state: mh_step(posterior, proposal, state), state)


def test_nan_proposals_are_rejected_and_counted():
    def nan_in_unread_block(key, params):
        return params | {"unread": params["unread"] * jnp.nan}, 0.0

    def nan_ratio(key, params):
        return params, jnp.nan

    def nan_filter(params):
        return jnp.nan

    posterior, good = problem.prior(), crank_nicolson()
    broken = [nan_in_unread_block, nan_ratio, filtered(good, nan_filter)]
    proposal = mixture(*((1, member) for member in [good, *broken]))
    state = mh_init(posterior, proposal, jr.key(0), problem.origin() | {"unread": 0.0}, 40)
    state, draws, _ = mh_run(posterior, proposal, state, 200)
    assert all(np.isfinite(x).all() for x in [*draws.values(), state.log_scales])
    summary = summarise(state, proposal)
    assert sum(summary.proposed.values()) == 160
    assert summary.invalid == summary.proposed | {"crank_nicolson(shape)": 0}
    assert list(summary.acceptance.values()) == [1, 0, 0, 0]
    assert not summary.stuck


def test_a_proposal_that_stands_still_is_stuck():
    def still(key, params):
        return params, 0.0

    state = mh_init(problem.prior(), still, jr.key(0), problem.origin())
    assert summarise(mh_run(problem.prior(), still, state, 5)[0], still).stuck == (0,)


def test_a_start_without_density_names_the_term():
    def barrier(params):
        return jnp.log(params["shape"][0] - 1)

    with pytest.raises(InputError, match="Term 'barrier' has the log density nan"):
        mh_init(problem.prior() + barrier, crank_nicolson(), jr.key(0), problem.origin())
