"""Effective samples a CPU second for each proposal, beside NumPyro's NUTS on the same posterior.

compare.py runs it. It also prints each proposal's worst and median rate as a share of `icp`'s.
"""

import time
from typing import NamedTuple

import equinox as eqx
import jax
import jax.random as jr
import numpy as np
from bones import DATA, load_bones, print_table
from comparison import Row, record
from jax.flatten_util import ravel_pytree
from numpyro.infer import NUTS

import gpjax_mm as mm
from gpjax_mm.inference.laplace import smoothed_laplace
from gpjax_mm.workflows.compilation import compiled

SECONDS, LONGER = 5, {"`icp`": 20, "`random_walk`": 20}
KEY = jr.key(0)
METHOD = """CPU seconds for each effective sample of the worst parameter, with our `icp` proposal.
Each sampler runs one chain on the same posterior, from one of its draws, for 15 to 40 s after its
warm-up. The ranks are the femur models and synthetic target of Madsen and colleagues (University of
Basel) with 2 mm of noise; the real femur has the default prior and noise. NUTS has NumPyro's
defaults and 200 steps of warm-up. Given our covariance as a dense mass matrix, it only tunes its
step, for 100. "Over" marks a chain whose worst ESS stayed under 3."""


class Rate(NamedTuple):
    """Effective samples a second. A chain far from mixing shows one or two however it runs."""

    worst: float
    median: float
    at_most: bool

    def share_of(self, other):
        shares = f"{self.worst / other.worst:.2g} / {self.median / other.median:.2g}"
        return "< " * self.at_most + shares


def problem(name):
    """The published femur models and their target with 2 mm of noise, or our default fit."""
    if name == "femur":
        reference, bones = load_bones("femur")
        model = mm.generic_model(reference.mesh)
        target = next(bone.mesh for bone in bones if bone.is_left == reference.is_left)
        noise = float(mm.fit(model, target, KEY, samples=0).noise)
    else:
        model = mm.read_model(DATA / f"femur_gpmm/femur_gp_model_{int(name) - 1}-components.h5")
        target, noise = mm.read_mesh(DATA / "femur_gpmm/femur_target.ply"), 2.0
    posterior = mm.prior(model) + mm.surface(model, target, noise=mm.Normal(noise))
    mode = mm.maximize(posterior, mm.align(model, target))
    return mm.prior(model) + mm.surface(model, target, noise=mm.Normal(noise), near=mode), mode


def rate(advance, state, seconds):
    """`advance` gives the next state and a few flat draws; it has been compiled and warmed up."""
    began, pieces = time.process_time(), []
    while time.process_time() - began < seconds:
        state, draws = advance(state)
        pieces.append(np.asarray(draws))
    seconds = time.process_time() - began
    sizes = mm.ess(np.concatenate(pieces)[None])
    return Rate(sizes.min() / seconds, np.median(sizes) / seconds, bool(sizes.min() < 3))


def metropolis(posterior, proposal, start, warmup, seconds):
    piece = warmup // 5

    def advance(state):
        state, draws, _ = compiled(mm.mh_run)(posterior, proposal, state, piece)
        return state, np.concatenate([draws[name] for name in sorted(draws)], axis=1)

    state = eqx.filter_jit(mm.mh_init)(posterior, proposal, KEY, start, warmup)
    while state.warmup_left > 0:
        state, _ = advance(state)
    return rate(advance, state, seconds)


def nuts(posterior, start, seconds, covariance=None):
    flat, unravel = ravel_pytree(start)
    options, warmup = {}, 200
    if covariance is not None:
        warmup = 100
        options = {
            "inverse_mass_matrix": covariance,
            "dense_mass": True,
            "adapt_mass_matrix": False,
            "step_size": 0.2,
            "target_accept_prob": 0.65,
        }
    kernel = NUTS(potential_fn=lambda x: -posterior(unravel(x)), **options)

    def step(state):
        state = kernel.sample(state, (), {})
        return state, state.z[None]

    state = kernel.init(KEY, warmup, flat)
    for _ in range(warmup):
        state, _ = compiled(step)(state)
    return rate(compiled(step), jax.block_until_ready(state), seconds)


def compare(name):
    posterior, mode = problem(name)
    normal = smoothed_laplace(posterior, mode)
    icp = mm.icp(posterior, mode)
    state = mm.mh_init(posterior, icp, KEY, mode, 100)
    for _ in range(5):
        state = compiled(mm.mh_run)(posterior, icp, state, 20)[0]
    start = state.params
    walk = mm.random_walk({"shape": 0.01, "rotation": 0.002, "translation": 0.2})
    extras = (mm.rotation_walk(0.002), mm.norm_scaling(0.01), mm.prior_draw(fraction=0.02))
    mixed = mm.mixture((0.7, walk), *((0.1, extra) for extra in extras))
    proposals = {
        "`icp`": (icp, 100),
        "`langevin`": (mm.langevin(posterior, normal), 300),
        "`crank_nicolson` around the Laplace approximation": (mm.crank_nicolson(normal), 500),
        "`data_driven` from the Laplace approximation": (mm.data_driven(normal), 500),
        "`closest_point_proposal`": (mm.closest_point_proposal(posterior), 100),
        "`random_walk`": (walk, 1500),
        "`random_walk` with `rotation_walk`, `norm_scaling` and `prior_draw`": (mixed, 1500),
        "`random_walk`, `filtered` by the prior": (mm.filtered(walk, mm.prior()), 1500),
    }
    rates = {
        label: metropolis(posterior, q, start, warmup, LONGER.get(label, SECONDS))
        for label, (q, warmup) in proposals.items()
    }
    peers = {
        "NumPyro's NUTS": nuts(posterior, start, 40),
        "NUTS, given our covariance": nuts(posterior, start, 15, normal.covariance),
        "block random walk": rates.pop("`random_walk`"),
    }
    ours = rates.pop("`icp`")
    job = "an effective sample, " + ("real femur" if name == "femur" else f"rank {name}")
    rows = [
        Row("the same" if row else job, label, 1 / ours.worst, 1 / rate.worst, "", "", rate.at_most)
        for row, (label, rate) in enumerate(peers.items())
    ]
    return rows, {label: rate.share_of(ours) for label, rate in rates.items()}


if __name__ == "__main__":
    mm.enable_compilation_cache()
    names = ["51", "101", "201", "femur"]
    rows, columns = zip(*map(compare, names), strict=True)
    shares = [[label, *(column[label] for column in columns)] for label in columns[0]]
    print_table(["worst / median, as a share of `icp`'s", *names], shares)
    record("samplers", [row for each in rows for row in each], METHOD)
