"""The shapes that `gpjax-mm sample` writes, as coefficients by file stem."""

from collections.abc import Sequence

import numpy as np

from gpjax_mm.errors import UsageError
from gpjax_mm.models.low_rank import LowRankGP


def random_coefficients(model: LowRankGP, count: int, seed: int) -> dict[str, np.ndarray]:
    """A larger count adds shapes and leaves the first ones as they were."""
    draws = np.random.default_rng(seed).standard_normal((count, model.rank))
    width = max(3, len(str(count - 1)))
    return {f"sample_{index:0{width}}": draw for index, draw in enumerate(draws)}


def mode_coefficients(
    model: LowRankGP, modes: Sequence[int], sds: Sequence[float]
) -> dict[str, np.ndarray]:
    """Modes count from one."""
    if max(modes, default=0) > model.rank:
        raise UsageError(f"there is no mode {max(modes)}: the model has {model.rank}")
    if not np.isfinite(sds).all():
        raise UsageError("--sd takes finite numbers")
    return {
        f"mode_{mode:03}_{sd:+g}sd": sd * np.eye(1, model.rank, mode - 1)[0]
        for mode in modes
        for sd in sds
    }
