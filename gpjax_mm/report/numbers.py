"""Numbers as a reader should see them, whatever their unit."""

import math

import numpy as np


def significant(value: float | None, digits: int = 3) -> str:
    """Lengths may be metres or micrometres, so digits are counted from the first that matters."""
    if value is None or not math.isfinite(value) or value == 0:
        return fixed(value, 0)
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return fixed(value, max(0, digits - 1 - exponent)) if -6 < exponent < 7 else scientific


def fixed(value: float | None, decimals: int) -> str:
    if value is None:
        return "–"
    if math.isnan(value):
        return "undefined"
    return f"{value:z.{decimals}f}".replace("inf", "∞")


def percent(share: float | None, decimals: int = 0) -> str:
    return fixed(share, 0) if share is None else f"{fixed(100 * share, decimals)}%"


def decimals_to_resolve(step: float) -> int:
    """How many decimals tell apart two numbers that are `step` apart."""
    return max(0, -math.floor(math.log10(step) + 1e-9))


def round_ticks(low: float, high: float, *, whole: bool = False) -> dict[float, str]:
    """A few round values that enclose the range, in rising order, with their labels."""
    if high - low <= 1e-9 * abs(high):
        high = low + (0.01 * abs(low) or 1)
    rough = max((high - low) / 5, 1 if whole else 0)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * (1 - 1e-9))
    values = step * np.arange(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
    decimals = decimals_to_resolve(step)
    short = decimals < 6 and step < 1e6
    return {value: fixed(value, decimals) if short else f"{value:.6g}" for value in values.tolist()}
