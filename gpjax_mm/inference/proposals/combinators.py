"""Proposals made of proposals: one of several, several in a row, one on some blocks."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from gpjax_mm.inference.naming import missing_block
from gpjax_mm.inference.proposals.base import (
    AbstractProposal,
    Move,
    Part,
    ProposalLike,
    as_proposal,
    positive,
)
from gpjax_mm.inference.terms import Params


class AbstractGroup(AbstractProposal):
    members: eqx.AbstractVar[tuple[AbstractProposal, ...]]

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(part for member in self.members for part in member.parts)

    @property
    def rejects_early(self) -> bool:
        return any(member.rejects_early for member in self.members)

    def _move_one(
        self, index: Int[Array, ""], key: PRNGKeyArray, params: Params, scales: Array
    ) -> Move:
        def move(position: int) -> Move:
            member = self.members[position]
            first = sum(len(earlier.parts) for earlier in self.members[:position])
            own = slice(first, first + len(member.parts))
            candidate, log_ratio, used = member.move(key, params, scales[own])
            return Move(candidate, log_ratio, jnp.zeros(len(scales), bool).at[own].set(used))

        return jax.lax.switch(index, [functools.partial(move, k) for k in range(len(self.members))])


class Mixture(AbstractGroup):
    """The choice ignores the state, so the chosen member's own log ratio is exact."""

    members: tuple[AbstractProposal, ...]
    weights: Float[Array, " members"]

    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move:
        choice_key, key = jr.split(key)
        index = jr.choice(choice_key, len(self.members), p=self.weights / self.weights.sum())
        return self._move_one(index, key, params, scales)


class InSequence(AbstractGroup):
    """The way back takes the members in reverse, so each order is used half of the time."""

    members: tuple[AbstractProposal, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        # One verdict serves all members. Given different aims, or a fixed member that holds the
        # acceptance down, warm-up would shrink some steps to nothing.
        parts = super().parts
        aim = min(part.acceptance or 0.0 for part in parts) or None
        return tuple(part._replace(acceptance=aim) for part in parts)

    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move:
        order_key, key = jr.split(key)
        forward = jnp.arange(len(self.members))

        def extend(path: Move, index: Array) -> tuple[Move, None]:
            step = self._move_one(index, jr.fold_in(key, index), path.params, scales)
            return Move(step.params, path.log_ratio + step.log_ratio, path.used | step.used), None

        start = Move(params, jnp.zeros(()), jnp.zeros(len(scales), bool))
        order = jnp.where(jr.bernoulli(order_key), forward, forward[::-1])
        return jax.lax.scan(extend, start, order)[0]


class OnBlocks(AbstractProposal):
    proposal: AbstractProposal
    blocks: tuple[str, ...] = eqx.field(static=True)

    @property
    def parts(self) -> tuple[Part, ...]:
        blocks = ", ".join(self.blocks)
        return tuple(part._replace(name=f"{part.name}[{blocks}]") for part in self.proposal.parts)

    @property
    def rejects_early(self) -> bool:
        return self.proposal.rejects_early

    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move:
        try:
            visible = {block: params[block] for block in self.blocks}
        except KeyError as error:
            raise missing_block(f"Proposal {self.parts[0].name!r}", error, params) from error
        move = self.proposal.move(key, visible, scales)
        return move._replace(params=params | move.params)


def mixture(*members: tuple[float, ProposalLike]) -> Mixture:
    """One of the proposals each step, given as (weight, proposal). Weights need not sum to one."""
    if not members or not all(isinstance(m, tuple) and len(m) == 2 for m in members):
        raise TypeError("A mixture takes pairs, as in mixture((0.9, first), (0.1, second)).")
    proposals = tuple(as_proposal(proposal) for _, proposal in members)
    return Mixture(proposals, positive("A mixture's weights", [weight for weight, _ in members]))


def sequence(*members: ProposalLike) -> InSequence:
    """All the proposals in a row, accepted or rejected as one move."""
    if not members:
        raise TypeError("A sequence takes at least one proposal.")
    return InSequence(tuple(map(as_proposal, members)))


def on_blocks(proposal: ProposalLike, *blocks: str) -> OnBlocks:
    """`proposal` sees and moves only these blocks."""
    if not blocks:
        raise TypeError("Name at least one block, as in on_blocks(proposal, 'shape').")
    return OnBlocks(as_proposal(proposal), blocks)
