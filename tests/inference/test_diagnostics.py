import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from gpjax_mm.inference.diagnostics import ess, rhat


def autoregression(correlation, chains, draws, seed=0):
    noise = np.random.default_rng(seed).normal(size=(chains, draws))
    return lfilter([1], [1, -correlation], noise)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(st.floats(-0.5, 0.99), st.integers(2, 4), st.integers(20, 300), st.booleans())
def test_both_agree_with_arviz(correlation, chains, draws, with_repeats):
    import arviz

    series = autoregression(correlation, chains, draws)
    if with_repeats:
        series = np.repeat(series, 3, axis=1)
    assert rhat(series) == pytest.approx(arviz.rhat(series))
    assert ess(series) == pytest.approx(arviz.ess(series))


def test_each_entry_of_a_block_gets_the_closed_form_of_its_autoregression():
    series = np.stack([autoregression(0.5, 4, 20_000), autoregression(0, 4, 20_000)], axis=-1)
    assert ess(series) == pytest.approx([80_000 / 3, 80_000], rel=0.05)


def test_a_stuck_chain_never_gets_a_full_ess():
    series = autoregression(0, 2, 500)
    series[1] = 0.3
    assert (ess(series), rhat(series)) == (0, np.inf)
    one_move = np.r_[np.zeros(999), 1.0][None]
    assert ess(one_move) < 10


def test_too_few_or_nan_draws_give_nan():
    broken = autoregression(0, 2, 50)
    broken[0, 7] = np.nan
    for series in (broken, autoregression(0, 2, 3)):
        assert np.isnan([ess(series), rhat(series)]).all()
