"""A random walk on rotations, in the coordinates of a rotation vector."""

import equinox as eqx
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

from gpjax_mm.inference.proposals.base import AbstractStep, Part, positive
from gpjax_mm.inference.terms import Params


class RotationWalk(AbstractStep):
    """Vectors shorter than 2π are the unit quaternions, one to one, and the walk is on those.

    It is symmetric for their uniform measure, whose density over vectors is sinc²(angle / 2).
    Folding the result back to an angle below π would leave longer vectors with no way back.
    """

    sd: Float[Array, "..."]
    block: str = eqx.field(static=True)

    @property
    def part(self) -> Part:
        return Part(f"rotation_walk({self.block})", 0.3)

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        old = params[self.block]
        if old.shape != (3,):
            raise ValueError(
                f"Proposal 'rotation_walk' needs a rotation vector, but the block {self.block!r} "
                f"has the shape {old.shape}."
            )
        turn = jnp.minimum(self.sd * scale, jnp.pi) * jr.normal(key, (3,))
        (a, u), (b, v) = _quaternion(turn), _quaternion(old)
        real, imaginary = a * b - jnp.sum(u * v), a * v + b * u + jnp.cross(u, v)
        sine = jnp.sqrt(jnp.sum(imaginary**2) + 1e-30)
        new = 2 * jnp.arctan2(sine, real) * imaginary / sine
        log_ratio = 2 * jnp.log(_half_sinc(old) / _half_sinc(new))
        reachable = jnp.linalg.norm(old) < 2 * jnp.pi
        return params | {self.block: new}, jnp.where(reachable, log_ratio, -jnp.inf)


def rotation_walk(sd: ArrayLike = 0.1, block: str = "rotation") -> RotationWalk:
    """Turn by a normal rotation vector; `sd` is in radians, one for all axes or one for each."""
    return RotationWalk(positive("`sd`", sd), block)


def _half_sinc(vector: Float[Array, "3"]) -> Scalar:
    return jnp.sinc(jnp.linalg.norm(vector) / (2 * jnp.pi))


def _quaternion(vector: Float[Array, "3"]) -> tuple[Scalar, Float[Array, "3"]]:
    return jnp.cos(jnp.linalg.norm(vector) / 2), vector * _half_sinc(vector) / 2
