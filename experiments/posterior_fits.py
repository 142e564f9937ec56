"""The default fit of every real bone: convergence, accuracy, and how often its regions are right.

uv run python experiments/posterior_fits.py [femur] [hip]
"""

import sys

import numpy as np
from bones import load_bones, print_table
from scipy.stats import chi2

import gpjax_mm as mm


def study(kind):
    reference, bones = load_bones(kind)
    fitter = mm.SurfaceFitter(mm.generic_model(reference.mesh, reference.landmarks), mirror=True)
    summaries, errors, inside, draws = [], [], [], []
    for bone in bones:
        fit = fitter(bone.mesh)
        gaps = fit.landmarks.points - bone.landmarks.points
        squared = np.einsum("ki,kij,kj->k", gaps, np.linalg.inv(fit.landmarks.covariances), gaps)
        summaries.append(fit.summary)
        errors.append(np.linalg.norm(gaps, axis=1).mean())
        inside.extend(squared < chi2.ppf(0.9, 3))
        draws.append(fit.draws.log_density.size)

    def column(name):
        return np.array([summary[name] for summary in summaries])

    return [
        kind,
        f"{np.sum(column('verdict') == 'good')} of {len(bones)}",
        np.median(column("mean_distance")),
        np.median(errors),
        f"{np.mean(inside):.0%}",
        f"{column('rhat_max').max():.3f}",
        round(column("ess_min").min()),
        f"{np.median(draws):.0f} ({max(draws)})",
    ]


if __name__ == "__main__":
    mm.enable_compilation_cache()
    header = ["", "good", "mean distance", "landmark error", "in the 90% region", "worst R-hat"]
    header += ["worst ESS", "draws (most)"]
    print_table(header, [study(kind) for kind in sys.argv[1:] or ("femur", "hip")])
