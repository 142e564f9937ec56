import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from gpjax_mm.inference.checking import check_proposal, run_from
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.metropolis import mh_init, mh_run
from gpjax_mm.inference.proposals.base import AbstractProposal, Move
from gpjax_mm.inference.proposals.closest_point import closest_point_proposal
from gpjax_mm.inference.proposals.combinators import mixture, on_blocks, sequence
from gpjax_mm.inference.proposals.crank_nicolson import crank_nicolson, prior_draw
from gpjax_mm.inference.proposals.data_driven import data_driven
from gpjax_mm.inference.proposals.filtering import filtered
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.proposals.langevin import langevin
from gpjax_mm.inference.proposals.norm_scaling import norm_scaling
from gpjax_mm.inference.proposals.random_walk import random_walk
from gpjax_mm.inference.proposals.rotation import rotation_walk
from gpjax_mm.inference.residuals import LeastSquares, StandardNormal
from gpjax_mm.inference.summary import summarise
from tests.inference import linear_gaussian as problem

CHAINS = 2000


class Sabotaged(AbstractProposal):
    """Drops the log ratio unless `honest`, which is traced so that both share one compilation."""

    proposal: AbstractProposal
    honest: jax.Array

    @property
    def parts(self):
        return self.proposal.parts

    @property
    def rejects_early(self):
        return self.proposal.rejects_early

    def move(self, key, params, scales):
        candidate, log_ratio, used = self.proposal.move(key, params, scales)
        return Move(candidate, jnp.where(self.honest | jnp.isinf(log_ratio), log_ratio, 0), used)


def honest_and_sabotaged(proposal):
    return Sabotaged(proposal, np.array(True)), Sabotaged(proposal, np.array(False))


def wrong_metric():
    return Laplace(problem.blocks(problem.MEAN + 0.3), np.diag(np.float32([1, 2, 1.5, 3, 1])))


def bent():
    """Its Gauss-Newton matrix changes from place to place, and with it the determinant."""
    return problem.posterior() + LeastSquares(lambda p: jnp.sin(problem.flat(p)) * 2)


def drift(key, params):
    noise = jr.normal(key, (2,))
    return {"shape": params["shape"] + 0.4 * (noise + 0.5)}, -jnp.sum(noise + 0.5)


def misleading(params):
    return -jnp.sum((params["shape"] + 1) ** 2) / 8


PROPOSALS = {
    "icp": lambda: ICP(problem.posterior(), problem.exact()),
    "icp with a wrong metric": lambda: ICP(problem.posterior(), wrong_metric()),
    "closest point": lambda: closest_point_proposal(bent(), 0.6),
    "langevin": lambda: langevin(problem.posterior(), wrong_metric()),
    "crank-nicolson": lambda: crank_nicolson(wrong_metric(), 0.5),
    "data-driven": lambda: data_driven(Laplace(wrong_metric().mean, 1.5 * jnp.eye(5))),
    "filter": lambda: filtered(
        crank_nicolson(wrong_metric(), 0.5), problem.prior(), misleading
    ),
    "mixture of the prior's moves": lambda: mixture(
        (1, prior_draw("shape", 0.7)), (2, crank_nicolson("rotation", 0.5))
    ),
    "sequence of a drift, a scaling and a walk": lambda: sequence(
        on_blocks(drift, "shape"), norm_scaling(0.3), random_walk({"rotation": 0.4})
    ),
}  # fmt: skip
KEYS = jr.split(jr.key(0), (5, CHAINS))


def advanced(proposal, keys, draws):
    """The chains after 32 steps, in the loop that the public check compiles anyway."""
    start, scales = problem.blocks(draws), np.zeros(len(proposal.parts), "f")
    return run_from(problem.exact(), proposal, keys, start, 32, np.array(0), scales).end


def assert_reaches_the_closed_form(proposal):
    """And stays there, since a chain on its way to another density may pass by."""
    draws = np.zeros((CHAINS, 5))
    for count, keys in enumerate(KEYS[:4]):
        draws = problem.flat(advanced(proposal, keys, draws).params)
        if count >= 2:
            problem.assert_moments(draws)
    return draws


@pytest.mark.parametrize("name", PROPOSALS)
def test_a_chain_reaches_the_closed_form_only_with_its_log_ratio(name):
    honest, sabotaged = honest_and_sabotaged(PROPOSALS[name]())
    draws = assert_reaches_the_closed_form(honest)
    with pytest.raises(AssertionError):
        problem.assert_moments(problem.flat(advanced(sabotaged, KEYS[4], draws).params))


def test_every_proposal_keeps_double_precision_under_x64():
    with jax.enable_x64(True):
        start = {"rotation": jnp.ones(3), "shape": jnp.ones(2)}
        posterior, metric = problem.prior(), Laplace(start, jnp.eye(5))
        members = [
            sequence(rotation_walk(), norm_scaling(), prior_draw()),
            filtered(random_walk({"shape": 1}), posterior, misleading),
            closest_point_proposal(posterior),
            langevin(posterior, "shape"),
            crank_nicolson(metric),
            data_driven(metric),
        ]
        proposal = mixture(*((1, member) for member in members))
        state = mh_init(posterior, proposal, jr.key(0), start)
        _, draws, densities = eqx.filter_eval_shape(mh_run, posterior, proposal, state, 2)
    assert draws["shape"].dtype == densities.dtype == np.float64


def test_the_walks_reach_the_closed_form():
    walk = random_walk({"shape": np.array([0.5, 0.8]), "rotation": 0.5})
    walks = mixture((2, walk), (1, rotation_walk(0.5)))
    assert_reaches_the_closed_form(walks)
    assert check_proposal(walks, problem.origin(), compare=False, chains=CHAINS)


@pytest.mark.parametrize("name", PROPOSALS)
def test_the_public_check_passes_each_proposal_only_with_its_log_ratio(name):
    # The density is not the one that the proposal was built for, which must not matter.
    honest, sabotaged = honest_and_sabotaged(PROPOSALS[name]())
    options = {"compare": False, "chains": CHAINS}
    assert check_proposal(honest, problem.origin(), **options).verdict == "invariant"
    assert check_proposal(sabotaged, problem.origin(), **options).verdict == "biased"


@pytest.mark.parametrize("angle", [1.0, np.pi, 5.0])
def test_the_rotation_walk_is_exact_at_any_angle_only_with_its_jacobian(angle):
    known = Laplace({"rotation": angle * np.float32([0.6, 0, 0.8])}, np.eye(3, dtype="float32"))
    honest, sabotaged = honest_and_sabotaged(rotation_walk(0.8))
    assert check_proposal(honest, known, compare=False)
    assert check_proposal(sabotaged, known, compare=False).verdict == "biased"


@jax.jit
def turned(vector):
    walk = jax.vmap(lambda key: rotation_walk(0.05)(key, {"rotation": vector})[0]["rotation"])
    return walk(jr.split(jr.key(0), CHAINS))


@given(st.lists(st.floats(-3.5, 3.5), min_size=3, max_size=3))
def test_the_rotation_walk_turns_by_its_sd_from_anywhere(vector):
    turns = Rotation.from_rotvec(np.array(turned(np.float32(vector))))
    turns = (turns * Rotation.from_rotvec(vector).inv()).as_rotvec()
    problem.assert_moments(turns, np.zeros(3), 0.05**2 * np.eye(3))


def test_icp_is_always_accepted_on_its_own_normal():
    """Any force gives an exact chain, so only the acceptance shows a wrong one."""
    proposal, _ = honest_and_sabotaged(PROPOSALS["icp"]())
    end = advanced(proposal, KEYS[0], np.zeros((CHAINS, 5)))
    assert np.min(np.asarray(end.accept_prob)) > 0.999


def test_combinators_keep_their_weights_and_their_members_log_ratios():
    def shift(size):
        return lambda key, params: ({"x": params["x"] + size}, 10.0 * size)

    proposal = mixture((1, on_blocks(shift(1), "x")), (3, shift(2)))
    moved, ratios = jax.jit(jax.vmap(lambda key: proposal(key, {"x": jnp.zeros(())})))(KEYS[0])
    sizes = np.asarray(moved["x"])
    np.testing.assert_array_equal(ratios, 10 * sizes)
    assert np.mean(sizes == 2) == pytest.approx(0.75, abs=4.5 * np.sqrt(0.75 * 0.25 / CHAINS))


def test_a_sequence_is_exact_where_a_fixed_order_is_not():
    def swap(key, params):
        return {"x": params["x"][::-1]}, 0.0

    def negate_first(key, params):
        return {"x": params["x"] * np.array([-1, 1])}, 0.0

    def fixed_order(key, params):
        return negate_first(key, swap(key, params)[0])

    example = {"x": np.zeros(2)}
    assert check_proposal(sequence(swap, negate_first), example, compare=False)
    assert check_proposal(fixed_order, example, compare=False).verdict == "biased"


def test_a_data_driven_proposal_respects_the_support_of_its_distribution():
    window = dist.Uniform(np.float32([0, 0]), np.float32([2, 1]), validate_args=False)
    check = check_proposal(data_driven(window, "shape"), problem.origin(), compare=False)
    assert check
    assert check.unmoved == ("rotation",)


def test_the_closest_point_log_ratio_is_that_of_its_two_normals():
    def normal_from(x):
        """Of the residuals x³ - 1 under a standard normal prior, for a step of 0.6."""
        precision, gradient = 1 + 9 * x**4, -x - 3 * x**2 * (x**3 - 1)
        return stats.norm(x + (1 - 0.8) * gradient / precision, 0.6 / np.sqrt(precision))

    posterior = StandardNormal("x") + LeastSquares(lambda p: p["x"] ** 3 - 1)
    old = np.float32([0.4, -1.0])
    new, ratio = eqx.filter_jit(closest_point_proposal(posterior, 0.6))(jr.key(0), {"x": old})
    new = np.float64(new["x"])
    expected = np.sum(normal_from(new).logpdf(old) - normal_from(old).logpdf(new))
    assert ratio == pytest.approx(expected, abs=1e-4)


def test_the_closest_point_proposal_is_accepted_in_200_dimensions():
    posterior = StandardNormal("x") + LeastSquares(lambda p: 3 * p["x"] + jnp.sin(p["x"]))
    proposal = closest_point_proposal(posterior)
    start = {"x": np.random.default_rng(0).normal(size=200) / 4}
    state = mh_run(posterior, proposal, mh_init(posterior, proposal, jr.key(0), start), 60)[0]
    assert summarise(state, proposal).acceptance["closest_point"] > 0.8


def test_warm_up_tunes_each_block_and_keeps_its_scales_mixed():
    posterior = problem.prior()
    walk = random_walk({"shape": 300.0, "rotation": 0.002}, scales=(0.02, 1), weights={"shape": 3})
    state = mh_init(posterior, walk, jr.key(0), problem.origin(), num_warmup=4000)
    warm = mh_run(posterior, walk, state, 4000)[0]
    state, draws, _ = mh_run(posterior, walk, warm, 4000)
    np.testing.assert_array_equal(state.log_scales, warm.log_scales)
    summary = summarise(state, walk)
    assert list(summary.acceptance.values()) == pytest.approx([0.3, 0.3], abs=0.1)
    assert summary.proposed["random_walk(shape)"] == pytest.approx(3000, abs=4.5 * 750**0.5)
    assert not np.any(np.diff(draws["shape"][:, 0]) * np.diff(draws["rotation"][:, 0]))

    keys = jr.split(jr.key(1), CHAINS)
    moves = jax.jit(jax.vmap(lambda *args: walk.move(*args), (0, None, None)))(
        keys, problem.origin(), jnp.exp(state.log_scales)
    )
    lengths = np.linalg.norm(moves.params["shape"][moves.used[:, 1]], axis=1)
    assert np.quantile(lengths, 0.75) / np.quantile(lengths, 0.25) == pytest.approx(50, rel=0.2)


def test_a_sequence_is_tuned_as_one_or_not_at_all():
    tunable = [norm_scaling(), rotation_walk()]
    assert {part.acceptance for part in sequence(*tunable).parts} == {0.3}
    assert {part.acceptance for part in sequence(*tunable, prior_draw()).parts} == {None}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: random_walk({}), "needs a block"),
        (lambda: random_walk({"shape": 0.0}), "sd of 'shape' must be positive"),
        (lambda: random_walk({"shape": 1.0}, weights={"pose": 2}), "'pose' has a weight but no"),
        (lambda: random_walk({"shape": np.ones(4)}), r"shape \(4,\) for the block 'shape'"),
        (lambda: random_walk({"pose": 1.0}), "'random_walk' needs the block 'pose'"),
        (lambda: rotation_walk(block="shape"), "needs a rotation vector"),
        (lambda: crank_nicolson(step=1.5), r"must lie in \(0, 1\]"),
        (lambda: langevin(problem.posterior(), problem.origin()), "Expected a block's name"),
        (lambda: data_driven(dist.Normal()), "name the block"),
        (lambda: data_driven(drift), "has `sample` and `log_prob`"),
        (lambda: mixture(drift), "takes pairs"),
        (lambda: mixture((-1, drift)), "weights must be positive"),
        (lambda: on_blocks(drift, "pose"), "needs the block 'pose'"),
        (lambda: filtered(drift), "at least one cheap term"),
    ],
)
def test_a_wrong_setting_is_explained(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jax.eval_shape(build(), jr.key(0), problem.origin())
