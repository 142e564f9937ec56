"""The report on one fitted surface."""

from typing import Any

import numpy as np

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.report.chains import chain_section
from gpjax_mm.report.numbers import decimals_to_resolve
from gpjax_mm.report.packing import pack_floats
from gpjax_mm.report.rendering import render
from gpjax_mm.report.scene import ViewFrame, colouring, display_mesh
from gpjax_mm.workflows.surface.result import SurfaceFit

COLUMNS = {"mean_distance": "Mean distance", "hausdorff": "Hausdorff", "median_sd": "Median sd"}


def fit_page(name: str, fit: SurfaceFit) -> str:
    """One offline page: whether to trust the fit, the fit in 3D, its landmarks and its chains."""
    fitted, target = display_mesh(fit.mesh), display_mesh(fit.target)
    frame = ViewFrame.around(fitted.mesh)
    landmarks = fit.landmarks or Landmarks([], np.empty((0, 3)))
    scene = {
        "fit": frame.pack(fitted.mesh),
        "target": frame.pack(target.mesh),
        "distance": colouring(fit.distances[fitted.source]),
        "sd": colouring(fit.sd[fitted.source]),
        "targetDistance": colouring(fit.target_distances[target.source]),
        "observed": pack_floats(1.0 * fit.fields["observed"][fitted.source], bits=8),
        "outlier": pack_floats(fit.target_outlier[target.source], bits=8),
        "deviation": colouring(np.abs(fit.fields.get("deviation", 0 * fit.sd))[fitted.source]),
        "landmarks": frame.points(landmarks.points).ravel().tolist(),
    }
    return render(
        "fit.html",
        name=name,
        summary=fit.summary,
        scene=scene,
        measurements=[key.removesuffix("_low") for key in fit.summary if key.endswith("_low")],
        reduced=fitted.reduced or target.reduced,
        landmark_ids=landmarks.ids,
        landmark_rows=_landmark_rows(landmarks),
        decimals=decimals_to_resolve(frame.radius / 5000),
        section=chain_section(fit.draws),
    )


def _landmark_rows(landmarks: Landmarks) -> list[dict[str, Any]]:
    sds = np.sqrt(np.trace(landmarks.covariances, axis1=1, axis2=2))
    return [
        {"id": name, "point": point, "sd": sd or None}
        for name, point, sd in zip(landmarks.ids, landmarks.points, sds, strict=True)
    ]
