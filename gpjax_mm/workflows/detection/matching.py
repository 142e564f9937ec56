"""Which of a model's landmarks a detector finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.models import anatomy

_FEWEST = 4


class Matching(NamedTuple):
    """Rows of the same landmarks, and the detector's ids that the model lacks."""

    detector: list[int]
    model: list[int]
    lacking: list[str]


def match_ids(
    detected: Sequence[str], ibug: bool, ids: tuple[str, ...], points: Float[np.ndarray, "k 3"]
) -> Matching:
    """By name or, with `ibug`, by what the model's names mean. Raises if too few are shared."""
    rows = {name: row for row, name in enumerate(ids)}
    if ibug:
        rows = {str(number): row for number, row in anatomy.ibug_rows(ids).items()}
    shared = [row for row, name in enumerate(detected) if name in rows]
    lacking = [name for name in detected if name not in rows]
    if len(shared) < _FEWEST:
        raise InputError(
            f"the model lacks the detector's landmarks {', '.join(lacking) or 'or it has too few'}"
            f"{' (iBUG numbers from 0)' * ibug}, and a pose takes {_FEWEST}. Give them with "
            "--landmarks, or train a detector for the model's own"
        )
    if ibug and not anatomy.understood(ids, points):
        raise InputError(
            "the detector finds faces, but the model lacks the corners of the eyes and the mouth "
            "as the landmarks 36, 45, 48 and 54 (iBUG numbers from 0), or they lie as on no face"
        )
    return Matching(shared, [rows[detected[row]] for row in shared], lacking)
