"""A surface in fixed shapes, on which a closest point costs the same whatever the mesh's size."""

from collections.abc import Sequence

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device, padded
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.repair import repaired
from gpjax_mm.geometry.sampling import principal_axes, sample_surface, space_filling_order
from gpjax_mm.geometry.seed_grid import Search, SeedGrid, seed_grid
from gpjax_mm.geometry.simplify import simplify
from gpjax_mm.geometry.specks import without_specks
from gpjax_mm.geometry.topology import neighbours, welded
from gpjax_mm.geometry.walk import Match, walk

MAX_TRIANGLES = 2**16
_CELLS, _SAMPLES, _KEPT_SAMPLES = 2**17, 2**14, 2**12
_STEPS = 8


class Surface(eqx.Module):
    """A mesh ready for fitting. All have the same shapes, so they stack and share compiled code.

    Coordinates are relative to `centre`. `points` are spread evenly by area, and so is every k-th.
    """

    centre: Float[Array, "3"]
    axes: Float[Array, "3 3"]
    area: Float[Array, ""]
    points: Float[Array, "samples 3"]
    normals: Float[Array, "samples 3"]
    corners: Float[Array, "triangles 9"]
    neighbours: Int[Array, "triangles 3"]
    grid: SeedGrid

    def match(self, points: Float[Array, "q 3"], search: Search) -> Match:
        """Closest points for centred queries."""
        seeds, steps = self.grid.seeds(points, search), _STEPS // 4 if search.is_rough else _STEPS
        return walk(self.corners, self.neighbours, seeds, points, steps, search.facing)


def prepare_surface(mesh: Mesh) -> Surface:
    """Index a mesh, less its far specks. One above `MAX_TRIANGLES` is simplified to that size."""
    return index_surface(without_specks(welded(mesh)))


def index_surface(mesh: Mesh) -> Surface:
    """`prepare_surface` for a mesh that is welded and has no specks."""
    if len(mesh.triangles) > MAX_TRIANGLES:
        mesh = simplify(mesh, MAX_TRIANGLES)
    if len(mesh.triangles) > MAX_TRIANGLES:
        raise InputError(f"the mesh is too tangled to simplify to {MAX_TRIANGLES:,} triangles")
    across = neighbours(mesh.triangles)
    samples = sample_surface(mesh, _SAMPLES)
    centre = samples.points.mean(axis=0)
    samples = samples._replace(points=samples.points - centre)
    axes = principal_axes(samples.points)
    kept = space_filling_order(samples.points @ axes)[:: _SAMPLES // _KEPT_SAMPLES]
    corners = np.float32(mesh.vertices - centre).take(mesh.triangles, axis=0).reshape(-1, 9)
    tables = (padded(corners, MAX_TRIANGLES), padded(across, MAX_TRIANGLES))
    fields = (centre, axes, samples.area, samples.points[kept], samples.normals[kept], *tables)
    return Surface(*on_device(fields), grid=seed_grid(samples, _CELLS))


def as_surface(target: Mesh | Surface) -> Surface:
    return target if isinstance(target, Surface) else index_surface(repaired(target))


def stack(targets: Sequence[Mesh | Surface]) -> Surface:
    """Meshes of any sizes as one pytree with a leading axis, for `jax.vmap`."""
    return on_device(jax.tree.map(lambda *leaves: np.stack(leaves), *map(as_surface, targets)))


def closest_points(surface: Surface, points: Float[Array, "q 3"]) -> Match:
    """The closest point on the surface to each point, in the mesh's own coordinates."""
    match = surface.match(points - surface.centre, Search(thorough=True))
    return match._replace(point=match.point + surface.centre)
