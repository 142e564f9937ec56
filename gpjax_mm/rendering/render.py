"""Pictures of a coloured mesh, differentiable wherever a pixel keeps its triangle."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.light import ColourTransform, irradiance
from gpjax_mm.rendering.raster import Size, corner_weights, rasterise
from gpjax_mm.rotations import rotate

_UNCHANGED = ColourTransform()


class Fragments(NamedTuple):
    """The point of the mesh that each pixel sees. Where it sees none, the weights are zero."""

    corners: Int[Array, "*pixels 3"]
    weights: Float[Array, "*pixels 3"]
    depth: Float[Array, "*pixels"]
    front: Bool[Array, "*pixels"]

    def interpolate(self, values: Float[Array, "n *value"]) -> Float[Array, "..."]:
        spread = (..., *[None] * (values.ndim - 1))
        a, b, c = (self.weights[..., k][spread] * values[self.corners[..., k]] for k in range(3))
        return a + b + c


class Rendering(NamedTuple):
    """`normals` are in the camera's frame. `mask` is where the front of the mesh is seen."""

    image: Float[Array, "height width 3"]
    albedo: Float[Array, "height width 3"]
    normals: Float[Array, "height width 3"]
    fragments: Fragments

    @property
    def mask(self) -> Bool[Array, "height width"]:
        return self.fragments.front


def pixel_centres(size: Size) -> Float[Array, "height width 2"]:
    return jnp.stack(jnp.indices(size)[::-1], axis=-1) + 0.5


def fragments(
    vertices: Float[Array, "n 3"], triangles: Int[Array, "m 3"], camera: Camera, size: Size
) -> Fragments:
    """`size` is (height, width). The depth is along the camera's axis, and infinite for none."""
    homogeneous = camera.homogeneous(vertices)
    seen, _ = rasterise(homogeneous, triangles, size)
    corners, centres, hit = jnp.asarray(triangles)[seen], pixel_centres(size), seen >= 0
    own = homogeneous[corners].reshape(*size, 9)
    weights, depth, side = corner_weights(own, centres[..., 0], centres[..., 1])
    weights = jnp.where(hit[..., None], jnp.stack(weights, axis=-1), 0)
    return Fragments(corners, weights, jnp.where(hit, depth, jnp.inf), hit & (side > 0))


def unit(vectors: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
    squared = vectors[..., :1] ** 2 + vectors[..., 1:2] ** 2 + vectors[..., 2:] ** 2
    return vectors / jnp.sqrt(jnp.where(squared > 0, squared, 1))


def vertex_normals(
    vertices: Float[Array, "n 3"], triangles: Int[Array, "m 3"]
) -> Float[Array, "n 3"]:
    a, b, c = (vertices[triangles[:, corner]] for corner in range(3))
    areas = jnp.cross(b - a, c - a)
    return unit(jnp.zeros_like(vertices).at[triangles].add(areas[:, None]))


def render(
    vertices: Float[Array, "n 3"],
    triangles: Int[Array, "m 3"],
    albedo: Float[Array, "n 3"],
    camera: Camera,
    light: Float[Array, "9 3"],
    size: Size,
    transform: ColourTransform = _UNCHANGED,
) -> Rendering:
    """The mesh on black, shaded at each pixel by a light that is given in the camera's frame."""
    seen = fragments(vertices, triangles, camera, size)
    turned = rotate(camera.rotation, vertex_normals(vertices, triangles))
    # Without the barriers XLA gathers again for each use, which takes twice as long.
    table, seen = jax.lax.optimization_barrier((jnp.concatenate([turned, albedo], axis=1), seen))
    both = jax.lax.optimization_barrier(seen.interpolate(table))
    normals, colours = unit(both[..., :3]), both[..., 3:]
    image = jnp.where(seen.front[..., None], transform(colours * irradiance(normals, light)), 0)
    return Rendering(image, colours, normals, seen)


def facing(
    vertices: Float[Array, "n 3"], triangles: Int[Array, "m 3"], camera: Camera, size: Size
) -> tuple[Float[Array, " n"], Bool[Array, " n"]]:
    """The cosine at which the camera sees each vertex, and whether nothing hides it."""
    _, nearest = rasterise(camera.homogeneous(vertices), triangles, size)
    eye, normals = camera.to_eye(vertices), vertex_normals(vertices, triangles)
    footprint = -eye[:, 2:] / jnp.mean(camera.focal)
    lifted = vertices + footprint * normals  # Or a slanted surface would hide itself.
    column, row = jnp.floor(camera.project(lifted)).astype(int).T
    depth = nearest.at[row, column].get(
        mode="fill", fill_value=jnp.inf, wrap_negative_indices=False
    )
    cosine = -jnp.sum(unit(eye) * rotate(camera.rotation, normals), axis=1)
    return cosine, -camera.to_eye(lifted)[:, 2] < depth + footprint[:, 0]
