"""One chain over the pose, in which all candidates compete (thesis 2.3.4).

It jumps by draws from the candidates' own poses. The prior and the maps filter each move
before the picture has its say.
"""

import dataclasses
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Scalar, UInt32

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.metropolis import mh_init, mh_step, record
from gpjax_mm.inference.proposals.data_driven import data_driven
from gpjax_mm.inference.proposals.filtering import filtered
from gpjax_mm.inference.terms import Params, Posterior
from gpjax_mm.likelihoods.photo.detection_maps import DetectionMaps, Tables
from gpjax_mm.likelihoods.photo.views import ViewPrior
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.detection.poses import Pose

_STEPS, _SLOTS = 2000, 8


class _Poses(eqx.Module):
    """A mixture of normal distributions, stacked along a first axis."""

    parts: Laplace
    log_weights: Float[Array, " c"]

    def sample(self, key: PRNGKeyArray) -> Params:
        choice, key = jr.split(key)
        row = jr.categorical(choice, self.log_weights)
        return jax.tree.map(lambda field: field[row], self.parts).sample(key)

    def log_prob(self, params: Params) -> Scalar:
        densities = jax.vmap(lambda part: part.log_prob(params))(self.parts)
        return jax.nn.logsumexp(self.log_weights + densities)


def compete(
    term: DetectionMaps,
    prior: ViewPrior,
    poses: Sequence[Pose],
    evidence: Float[np.ndarray, " c"],
    seed: int = 0,
) -> Float[np.ndarray, " c"]:
    """Each candidate's share of the posterior. One with an `evidence` of -inf is out.

    `evidence` is the whole log density after shape, colour and light were fitted from its pose.
    The picture's part of that is taken to be constant near the pose.
    """
    alive = np.flatnonzero(np.isfinite(evidence))
    shares = np.zeros(len(evidence))
    if len(alive) < 2:
        return shares + np.isfinite(evidence)
    rows = np.resize(alive, _SLOTS * (1 if len(alive) <= _SLOTS else -(-len(alive) // 32) * 4))
    unused = np.where(np.arange(len(rows)) < len(alive), 0, -np.inf).astype(np.float32)
    stacked = jax.tree.map(lambda *parts: np.array(parts), *(poses[row] for row in rows.tolist()))
    tables = Tables(*(np.asarray(field)[rows] for field in term.tables))  # pyright: ignore
    maps = dataclasses.replace(term, tables=tables._replace(log_weight=tables.log_weight + unused))
    gains = np.float32(evidence[rows] - evidence.max() - stacked.peak)
    start = poses[int(np.argmax(evidence))].around.mean
    found = compiled(_chain)(
        maps,
        prior,
        _Poses(*on_device((stacked.around, unused))),
        gains,
        start,
        np.uint32(seed % 2**32),
    )
    shares[alive] = np.asarray(found)[: len(alive)]
    return shares


def _chain(
    maps: DetectionMaps,
    prior: ViewPrior,
    poses: _Poses,
    gains: Float[Array, " c"],
    start: Params,
    seed: UInt32[Array, ""],
) -> Float[Array, " c"]:
    tables = maps.tables._replace(log_weight=maps.tables.log_weight + gains)
    with_picture = dataclasses.replace(maps, tables=tables)
    posterior = Posterior((prior, with_picture))
    proposal = filtered(data_driven(poses), prior + maps)
    state = mh_init(posterior, proposal, jr.key(seed), start)
    _, draws, _ = record(lambda state: mh_step(posterior, proposal, state), state, _STEPS)
    return jnp.mean(jax.vmap(with_picture.shares)(draws), axis=0)
