"""The two-way distance between a model's surface and a target's."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gpjax_mm.geometry.closest_point import Surface, as_surface
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.patch import Patch, prepare_patch
from gpjax_mm.geometry.point_cloud import as_scan
from gpjax_mm.geometry.seed_grid import Search
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.coarse_model import AbstractNodeModel, CoarseModel, coarse_model
from gpjax_mm.likelihoods.matched_surface import AbstractSurfaceTerm, Anchors, Pairs, along
from gpjax_mm.likelihoods.partial_surface import PartialSurfaceTerm, clutter_noise
from gpjax_mm.likelihoods.pose import pose_of
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.rotations import rotate

OBSERVATIONS, SAMPLES = 150.0, 1024
_NOISE_SHARE, REACH = 0.002, 0.06  # Of the root of the model's area.


class SurfaceTerm(AbstractSurfaceTerm):
    """Distances from the model's nodes to the target, and from the target's samples to the model.

    Weighted by area, all of them together count as `observations` independent ones.
    """

    noise: AbstractNoise
    model: AbstractNodeModel
    target: Surface
    observations: Float[ArrayLike, ""] = OBSERVATIONS
    handedness: Float[ArrayLike, ""] = 1.0
    anchors: Anchors = (None, None)
    detour: Float[ArrayLike, ""] = 0.0
    samples: int = eqx.field(default=SAMPLES, static=True)
    rough: bool = eqx.field(default=False, static=True)

    def pairs(self, params: Params, *, thorough: bool = False) -> Pairs:
        def search(normals: Array, anchors: Array | None) -> Search:
            return Search() if self.rough else Search(normals, anchors, thorough, self.detour)

        stride = len(self.target.points) // self.samples
        samples, normals = self.target.points[::stride], self.target.normals[::stride]
        displacement = self.model.displacement(params["shape"])
        back = self._pairs_of_samples(
            params, displacement, samples, normals, search(normals, self.anchors[1])
        )
        matrix, shift = jax.lax.stop_gradient(self.place(*pose_of(params)))
        nodes, outward = self.model.points + displacement, rotate(matrix, self.model.normals)
        forth = self.target.match(rotate(matrix, nodes) + shift, search(outward, self.anchors[0]))
        return Pairs(
            jnp.concatenate([nodes, back.on_model]),
            jnp.concatenate([forth.point, samples]),
            jnp.concatenate([along(forth.direction, outward), back.direction]),
            back.back,
            (forth.triangle, back.back.triangle),
        )

    def weights(self) -> Float[Array, " pairs"]:
        shares = jnp.concatenate([self.model.weights, jnp.full(self.samples, 1 / self.samples)])
        return shares * self.observations / 2


def surface(
    model: LowRankGP | CoarseModel,
    target: Mesh | Surface | Patch,
    *,
    noise: AbstractNoise | None = None,
    observations: float = OBSERVATIONS,
    mirrored: ArrayLike = False,
    near: Params | None = None,
    partial: bool = False,
    detour: ArrayLike = 0.0,
) -> SurfaceTerm | PartialSurfaceTerm:
    """The surface term. Inside `jit` or `vmap`, pass a prepared model and target.

    Neighbouring residuals are alike, so all of them count as `observations` independent ones,
    whatever the meshes' sizes. The default noise is 0.2% of the root of the model's area.
    Given the mode as `near`, closest points are more exact around it, which helps chains on
    intricate shapes such as skulls. A `partial` term measures from the target alone, with
    outliers by default, and `near` also spends its samples where the model is. With a `detour`,
    a triangle that faces the other way counts as that much further off.
    """
    if isinstance(model, LowRankGP):
        model = coarse_model(model)
    scale, handedness = _NOISE_SHARE * model.area**0.5, 1.0 - 2.0 * mirrored
    if partial or isinstance(target, Patch):
        patch = target if isinstance(target, Patch) else _as_patch(target)
        if near is None:
            patch = patch.subset(jnp.ones(len(patch.points), bool), SAMPLES)
        noise = clutter_noise(scale, model.area) if noise is None else noise
        term = PartialSurfaceTerm(noise, model, patch, observations, handedness, detour=detour)
        if near is not None:
            term = eqx.filter_jit(type(term).near)(term, near, REACH * model.area**0.5, SAMPLES)
    else:
        noise = Normal(scale) if noise is None else noise
        term = SurfaceTerm(
            noise, model, as_surface(target), observations, handedness, detour=detour
        )
    if near is None:
        return term
    return dataclasses.replace(term, anchors=jax.jit(type(term).closest_triangles)(term, near))


def _as_patch(target: Mesh | Surface) -> Patch:
    if isinstance(target, Mesh):
        return prepare_patch([as_scan(target)])
    pieces = jnp.zeros(len(target.points), int), jnp.zeros((1, 3))
    return Patch(target.centre, target.area, target.points, target.normals, *pieces)
