"""Light as nine spherical harmonics, and the colour transform (thesis eq. 2.28)."""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

# Each harmonic's constant times its Lambert factor, in Scalismo's order and with its signs.
_FACTORS = np.asarray(
    np.array([0.282095, *[0.488603] * 3, 1.092548, 1.092548, 0.315392, 1.092548, 0.546274])
    * math.pi
    * np.repeat([1, 2 / 3, 1 / 4], [1, 3, 5]),
    np.float32,
)
# Under it a surface shows its albedo.
WHITE_LIGHT = np.asarray(np.eye(9, 1) * np.ones(3) / _FACTORS[0], np.float32)


def _polynomials(normals: Float[Array, "*batch 3"]) -> list[Float[Array, "*batch"]]:
    x, y, z = (normals[..., axis] for axis in range(3))
    return [jnp.ones_like(x), y, z, x, x * y, y * z, 3 * z * z - 1, x * z, x * x - y * y]


def harmonics(normals: Float[Array, "*batch 3"]) -> Float[Array, "*batch 9"]:
    """What each coefficient of the light adds to a white surface with these unit normals."""
    return jnp.stack(_polynomials(normals), axis=-1) * _FACTORS


def irradiance(
    normals: Float[Array, "*batch 3"], light: Float[Array, "9 3"]
) -> Float[Array, "*batch 3"]:
    parts = zip(_polynomials(normals), light * _FACTORS[:, None], strict=True)
    return functools.reduce(jnp.add, (value[..., None] * colour for value, colour in parts))


def lamp(direction: ArrayLike, strength: float = 0.6, ambient: float = 0.45) -> Float[Array, "9 3"]:
    """A distant white lamp in this direction, over even light."""
    toward = jnp.asarray(direction, float)
    lambert = math.pi * np.repeat(np.asarray([1, 2 / 3, 1 / 4], np.float32), [1, 3, 5])
    peak = harmonics(toward / jnp.linalg.norm(toward)) / lambert
    return strength * peak[:, None] + ambient * WHITE_LIGHT


class ColourTransform(NamedTuple):
    """gain * (contrast * colour + (1 - contrast) * luminance) + offset."""

    gain: Float[ArrayLike, "#3"] = 1.0
    contrast: Float[ArrayLike, ""] = 1.0
    offset: Float[ArrayLike, "#3"] = 0.0

    def __call__(self, colours: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
        grey = luminance(colours)[..., None]
        return (grey + (colours - grey) * self.contrast) * self.gain + self.offset


def luminance(colours: Float[Array, "*batch 3"]) -> Float[Array, "*batch"]:
    return 0.3 * colours[..., 0] + 0.59 * colours[..., 1] + 0.11 * colours[..., 2]
