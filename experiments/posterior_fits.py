"""The default fit of every real bone: convergence, accuracy, and how often its regions are right.

uv run python experiments/posterior_fits.py [femur] [hip]
"""

import sys

import numpy as np
from bones import DATA, load_bones, print_table
from scipy.linalg import orthogonal_procrustes
from scipy.stats import chi2

import gpjax_mm as mm


def raters_error(kind, reference, bones):
    """For each bone, the covariance that the raters add to each landmark's gap.

    A rater's habits are the same on both bones and cancel, so it is taken from their differences.
    """
    with np.load(DATA / f"vsd_{kind}/clicks.npz") as stored:
        clicks = stored["clicks"]

    def in_frame_of(points, bone):
        """The rotation, or reflection, that takes `points` onto the bone's landmarks."""
        pair = points, bone.landmarks.points
        return orthogonal_procrustes(*(each - each.mean(axis=0) for each in pair))[0]

    raters = clicks.mean(axis=2)
    raters = np.array([each @ in_frame_of(each.mean(axis=0), reference) for each in raters])
    raters -= raters.mean(axis=1, keepdims=True)
    gaps, count = raters[1:] - raters[0], raters.shape[1]
    pooled = np.einsum("brki,brkj->kij", gaps, gaps) / (len(gaps) * (count - 1) * count)
    turns = (in_frame_of(reference.landmarks.points, bone) for bone in bones)
    return [turn.T @ pooled @ turn for turn in turns]


def inside(gaps, covariances):
    return np.einsum("ki,kij,kj->k", gaps, np.linalg.inv(covariances), gaps) < chi2.ppf(0.9, 3)


def study(kind):
    reference, bones = load_bones(kind)
    fitter = mm.SurfaceFitter(mm.generic_model(reference.mesh, reference.landmarks), mirror=True)
    summaries, errors, ours, both, draws = [], [], [], [], []
    for bone, raters in zip(bones, raters_error(kind, reference, bones), strict=True):
        fit = fitter(bone.mesh)
        gaps = fit.landmarks.points - bone.landmarks.points
        summaries.append(fit.summary)
        errors.append(np.linalg.norm(gaps, axis=1).mean())
        ours.extend(inside(gaps, fit.landmarks.covariances))
        both.extend(inside(gaps, fit.landmarks.covariances + raters))
        draws.append(fit.draws.log_density.size)

    def column(name):
        return np.array([summary[name] for summary in summaries])

    return [
        kind,
        f"{np.sum(column('verdict') == 'good')} of {len(bones)}",
        np.median(column("mean_distance")),
        np.median(errors),
        f"{np.mean(ours):.0%}",
        f"{np.mean(both):.0%}",
        f"{column('rhat_max').max():.3f}",
        round(column("ess_min").min()),
        f"{np.median(draws):.0f} ({max(draws)})",
    ]


if __name__ == "__main__":
    mm.enable_compilation_cache()
    header = ["", "good", "mean distance", "landmark error", "in the 90% region"]
    header += ["with the raters' error", "worst R-hat", "worst ESS", "draws (most)"]
    print_table(header, [study(kind) for kind in sys.argv[1:] or ("femur", "hip")])
