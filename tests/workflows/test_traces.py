import json
import os
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gpjax_mm as mm
from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.laplace import Laplace, laplace
from gpjax_mm.inference.residuals import StandardNormal
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.rotations import rotation_matrix
from gpjax_mm.workflows import traces
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.outline import ForeignError, filled, outline_of
from gpjax_mm.workflows.traces import Traces

START = {"shape": np.float32([1, 2])}
TURN = np.float32([0, 0, np.pi / 2])


def climb(store, scale):
    posterior = Posterior((StandardNormal("shape", scale),))
    return store.call(gauss_newton, (posterior, START, np.ones(1, np.float32)))[1]


@pytest.fixture
def no_tracing(monkeypatch):
    return lambda: monkeypatch.setattr(traces, "_trace", lambda *_: pytest.fail("traced again"))


def test_an_outline_keeps_types_and_static_values():
    normal = laplace(StandardNormal("shape", 2.0), START)
    tree, arrays = (normal, [StandardNormal("a", 0.5), None, True], {"b": (1, "array")}), []
    outline = json.loads(json.dumps(outline_of(tree, arrays)))
    again = filled(outline, iter(arrays))
    assert isinstance(again[0], Laplace) and eqx.tree_equal(again, tree)


def test_a_later_run_replays_the_trace_on_new_arrays(tmp_path, no_tracing):
    climb(Traces(tmp_path, {}), np.float32(1))
    no_tracing()
    expansion = climb(Traces(tmp_path, {}), np.float32(0.5))
    np.testing.assert_allclose(expansion.precision, 4 * np.eye(2))
    np.testing.assert_allclose(expansion.value, -10)


def test_another_static_value_or_precision_gets_its_own_trace(tmp_path):
    store = Traces(tmp_path, {})
    assert [float(climb(store, scale).value) for scale in (1.0, 0.5)] == [-2.5, -10]
    assert store.call(rotation_matrix, [TURN]).dtype == np.float32
    with jax.enable_x64():
        assert store.call(rotation_matrix, [np.float64(TURN)]).dtype == np.float64


def test_a_damaged_trace_is_made_again(tmp_path):
    expected = Traces(tmp_path, {}).call(rotation_matrix, [TURN])
    (file,) = tmp_path.glob("*.trace")
    whole = file.read_bytes()
    for damaged in (b"", whole[:-40], whole[:400] + bytes(40) + whole[440:]):
        file.write_bytes(damaged)
        np.testing.assert_array_equal(Traces(tmp_path, {}).call(rotation_matrix, [TURN]), expected)


def test_old_traces_are_dropped(tmp_path):
    for number in range(150):
        (tmp_path / f"{number}.trace").touch()
        os.utime(tmp_path / f"{number}.trace", (number, number))
    store = Traces(tmp_path, {})
    store.call(rotation_matrix, [TURN])
    assert len(list(tmp_path.glob("*.trace"))) == 100
    assert any(tmp_path.glob(f"{store.edition}*")) and not (tmp_path / "0.trace").exists()


def test_nothing_is_kept_or_replayed_once_the_source_has_changed(tmp_path, monkeypatch):
    store = Traces(tmp_path, {})
    monkeypatch.setitem(vars(mm), "_began", 0)
    with pytest.raises(ForeignError):
        store.call(rotation_matrix, [TURN])


def test_a_users_code_is_never_taken_for_another_of_the_same_name():
    for factor in (2.0, 3.0):
        term = mm.LeastSquares(lambda params, factor=factor: factor * params["shape"])
        _, expansion = compiled(gauss_newton)(Posterior((term,)), START, jnp.ones(1))
        np.testing.assert_allclose(expansion.precision, factor**2 * np.eye(2))
        assert compiled(lambda x, factor=factor: factor * x)(np.float32(1)) == factor


def test_the_next_job_finds_its_programs_loaded(tmp_path, compilations, no_tracing):
    first, second = Traces(tmp_path, {}), Traces(tmp_path, {})
    with first.preloading("job"):
        first.call(rotation_matrix, [TURN])
    no_tracing()
    compilations.clear()
    with second.preloading("job"):
        deadline = time.monotonic() + 60
        while not compilations and time.monotonic() < deadline:
            time.sleep(0.01)
        assert compilations
        matrix = np.asarray(second.call(rotation_matrix, [TURN]))
    assert len(compilations) == 1
    np.testing.assert_allclose(matrix[:, 0], [0, 1, 0], atol=1e-6)
