"""Reasons to doubt any kind of fit, as sentences for its user."""

import numpy as np
from jaxtyping import Float

from gpjax_mm.workflows.results import ESS_LIMIT, RHAT_LIMIT, Draws

_LANDMARK_SDS = 5.0


def landmark_doubts(ids: tuple[str, ...], offsets_in_sds: Float[np.ndarray, " k"]) -> list[str]:
    far = [repr(name) for name, sds in zip(ids, offsets_in_sds, strict=True) if sds > _LANDMARK_SDS]
    if not far:
        return []
    return [f"The fit disagrees with the target's landmarks {', '.join(far)}: check their places."]


def chain_doubts(draws: Draws) -> list[str]:
    if draws.method != "mcmc" or draws.converged:
        return []
    if draws.ess_min == 0:
        return ["A chain is stuck: it never moved, so the uncertainty is not to be trusted."]
    figures = f"R-hat {draws.rhat_max:.3f}, worst ESS {draws.ess_min:.0f}"
    return [
        f"The chains have not converged ({'too few draws' if 'nan' in figures else figures}; "
        f"R-hat under {RHAT_LIMIT} and an ESS of {ESS_LIMIT} are needed): raise --samples."
    ]
