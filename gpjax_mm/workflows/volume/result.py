"""A finished registration, judged, as the writers and the report need it."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Volume
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.verdict import chain_doubts
from gpjax_mm.workflows.volume.agreement import comparison_grid, inner_correlations
from gpjax_mm.workflows.volume.labels import LabelTransfer
from gpjax_mm.workflows.volume.registration import Registration
from gpjax_mm.workflows.volume.uncertainty import Uncertainty

_LEAST_AGREEMENT = {"correlation": 0.7, "difference": 0.7, "information": 0.5}
_LEAST_OVERLAP = 0.25
_MOST_STRETCH = 1.6  # The longest axis of the affine map over its shortest.


@dataclass(frozen=True, eq=False)
class VolumeResult:
    """Volumes are on the fixed grid, but for `moving`. `summary` is the content of summary.json."""

    uncertainty: Uncertainty
    moving: Volume
    warped: Volume
    jacobian: Volume
    sd: Volume
    transfer: LabelTransfer | None
    landmarks: Landmarks | None
    summary: dict[str, Any]

    @property
    def registration(self) -> Registration:
        return self.uncertainty.registration


@single_threaded_blas()
def finish(
    uncertainty: Uncertainty,
    moving: Volume,
    labels: Volume | None,
    landmarks: Landmarks | None,
    began: float,
) -> VolumeResult:
    """`labels` are the moving image's, `landmarks` the fixed one's."""
    registration, draws = uncertainty.registration, uncertainty.draws
    problem, warp = registration.problem, registration.warp
    before, after = (
        float(np.abs(inner_correlations(problem.fixed, problem.moving, problem.affine, u)).mean())
        for u in (0.0, registration.coarse_deformation)
    )
    sd, jacobian = uncertainty.sd(), warp.jacobian()
    inside = problem.fixed.contains(warp.grid)
    transfer = None if labels is None else uncertainty.transfer(labels)
    warnings = _doubts(registration, after) + chain_doubts(draws)
    summary = {
        "verdict": "doubtful" if warnings else "good",
        "warnings": warnings,
        "similarity": problem.similarity,
        "agreement_affine": before,
        "agreement": after,
        "min_jacobian": float(jacobian.min()),
        "folded_voxels": int(np.count_nonzero(jacobian <= 0)),
        "median_sd": float(np.median(sd.values[inside])),
        "atlas_error": transfer and transfer.error,
        "functions": registration.model.rank,
        "affine": registration.affine.tolist(),
        "mean_distance": None,
        "hausdorff": None,
        **draws.figures,
        "seconds": time.perf_counter() - began,
    }
    return VolumeResult(
        uncertainty,
        moving,
        warp.resample(moving),
        sd.with_values(jacobian),
        sd,
        transfer,
        landmarks and uncertainty.carry(landmarks),
        summary,
    )


def _doubts(registration: Registration, agreement: float) -> list[str]:
    problem, doubts = registration.problem, []
    if not agreement >= (least := _LEAST_AGREEMENT[problem.similarity]):
        doubts.append(
            f"The images agree poorly after the warp (local correlation {agreement:.2f}, where "
            f"{least} is the least to expect): they may show different things, or need masks."
        )
    stretches = np.linalg.svd(problem.affine[:3, :3], compute_uv=False)
    if stretches[0] > _MOST_STRETCH * stretches[2]:
        doubts.append(
            f"The affine stage stretches one axis {stretches[0] / stretches[2]:.1f} times as much "
            "as another: check the voxel sizes, and that both images show the same parts."
        )
    grid = comparison_grid(problem.fixed)
    tissue = problem.fixed.contains(grid) & problem.fixed.knows(grid)
    if (share := problem.known(grid).values[tissue].mean()) < _LEAST_OVERLAP:
        doubts.append(f"The moving image covers only {share:.0%} of the fixed object.")
    return doubts
