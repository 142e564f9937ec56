"""Effective samples a CPU second for each proposal, beside NumPyro's NUTS on the same posterior.

    taskset -c 0 uv run python experiments/samplers.py [51] [101] [201] [femur]

Every sampler runs one chain from a draw of the posterior, for a fixed time after its warm-up.
NUTS runs with NumPyro's defaults and 200 steps of warm-up, and also helped: with our covariance as
its mass matrix, and a target acceptance of 0.65. A chain far from mixing still shows an ESS of one
or two, which is marked as an upper bound.
"""

import sys
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from bones import DATA, load_bones, print_table
from jax.flatten_util import ravel_pytree
from numpyro.infer import NUTS

import gpjax_mm as mm
from gpjax_mm.inference.laplace import smoothed_laplace
from gpjax_mm.workflows.compilation import compiled

SECONDS, LONGER = 8, {"`icp`": 20, "`random_walk`": 45}
KEY = jr.key(0)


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
    return posterior, mm.maximize(posterior, mm.align(model, target))


def rate(advance, state, seconds):
    """`advance` gives the next state and a few flat draws; it has been compiled and warmed up."""
    began, pieces = time.process_time(), []
    while time.process_time() - began < seconds:
        state, draws = advance(state)
        pieces.append(np.asarray(draws))
    seconds = time.process_time() - began
    sizes = mm.ess(np.concatenate(pieces)[None])
    bound = "< " if 0 < sizes.min() < 3 else ""
    return f"{bound}{sizes.min() / seconds:.3g} / {np.median(sizes) / seconds:.3g}"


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
        warmup = 40
        options = {
            "inverse_mass_matrix": covariance,
            "dense_mass": covariance.ndim == 2,
            "adapt_mass_matrix": False,
            "step_size": 0.2 if covariance.ndim == 2 else 0.02,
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
    normal = smoothed_laplace(posterior, mm.laplace(posterior, mode))
    icp = mm.icp(posterior, mode)
    start = compiled(mm.mh_run)(posterior, icp, mm.mh_init(posterior, icp, KEY, mode, 50), 50)[
        0
    ].params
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
        "the same, mixed with `rotation_walk`, `norm_scaling` and `prior_draw`": (mixed, 1500),
        "`random_walk`, `filtered` by the prior": (mm.filtered(walk, mm.prior()), 1500),
    }
    rates = {
        label: metropolis(posterior, q, start, warmup, LONGER.get(label, SECONDS))
        for label, (q, warmup) in proposals.items()
    }
    diagonal = jnp.diag(normal.covariance)
    rates["NUTS as NumPyro sets it (diagonal mass)"] = nuts(posterior, start, 40)
    rates["NUTS, given our variances"] = nuts(posterior, start, 25, diagonal)
    rates["NUTS, given our covariance (dense mass)"] = nuts(posterior, start, 20, normal.covariance)
    return rates


if __name__ == "__main__":
    mm.enable_compilation_cache()
    names = sys.argv[1:] or ["51", "101", "201", "femur"]
    columns = [compare(name) for name in names]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    print_table(["worst / median coefficient", *names], rows)
