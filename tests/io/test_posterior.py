import numpy as np
import pytest

from gpjax_mm.io.posterior import write_posterior


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_the_draws(tmp_path):
    import arviz  # Slow to import, so not at collection.

    rng = np.random.default_rng(0)
    blocks = {"shape": rng.normal(size=(2, 9, 4)), "rotation": rng.normal(size=(2, 9, 3))}
    log_density = rng.normal(size=(2, 9))
    attributes = {"method": "mcmc", "seed": 3, "mirrored": True}
    write_posterior(tmp_path / "a.nc", blocks, log_density=log_density, attributes=attributes)
    found = arviz.from_netcdf(tmp_path / "a.nc")
    assert found.posterior["shape"].dims == ("chain", "draw", "shape_dim_0")
    np.testing.assert_array_equal(found.posterior["rotation"], blocks["rotation"])
    np.testing.assert_array_equal(found.sample_stats["lp"], log_density)
    assert (attributes | {"format_version": 1}).items() <= found.posterior.attrs.items()
    assert arviz.rhat(found)["shape"].shape == (4,)
