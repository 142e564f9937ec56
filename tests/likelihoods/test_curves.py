import jax
import numpy as np
import pytest
from scipy.spatial import KDTree

import gpjax_mm as mm

CAMERA = np.array([[800, 0, 300, 0], [0, 800, 200, 0], [0, 0, 1, 0]]) @ np.array(
    [[0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 500], [0, 0, 0, 1]]
)


def ridge(model, count):
    """A line down one side of the reference."""
    z = np.linspace(-50, 50, count)
    return mm.locate(model.reference, np.column_stack([18 + 0 * z, -9 * (z / 70) ** 2, z])).points


def seen(points, projection):
    if projection is None:
        return points
    pixels = np.column_stack([points, np.ones(len(points))]) @ projection.T
    return pixels[:, :2] / pixels[:, 2:]


@pytest.mark.parametrize("projection", [None, CAMERA], ids=["space", "picture"])
def test_the_term_measures_both_ways_and_draws_the_curve_onto_the_observed(bone_model, projection):
    line, dense = ridge(bone_model, 40), ridge(bone_model, 2000)
    points, basis = bone_model.at(dense)
    observed = seen(points + basis @ np.random.default_rng(0).normal(size=60) + 2, projection)

    def rms(shape):
        ours = seen(points + basis @ shape, projection)
        gaps = [KDTree(a).query(b)[0] for a, b in ((ours, observed), (observed, ours))]
        return np.sqrt(np.mean(np.square(gaps)))

    noise, start = mm.Normal(0.05), {"shape": np.zeros(60)}
    term = mm.curve(bone_model, line, observed[::-1], projection=projection, noise=noise)
    values = jax.jit(lambda: term.residuals(start).values)()
    np.testing.assert_allclose(np.sqrt(np.mean(values**2)), rms(start["shape"]), rtol=0.08)
    mode = mm.maximize(mm.StandardNormal("shape") + term, start)
    assert rms(mode["shape"]) < 0.1 * rms(start["shape"])


def test_a_contour_without_its_camera_is_refused(bone_model):
    with pytest.raises(mm.InputError, match=r"shape \(points, 3\)"):
        mm.curve(bone_model, ridge(bone_model, 5), np.eye(2))
