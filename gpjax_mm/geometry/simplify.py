"""Coarser copies of a mesh."""

import threading

import fast_simplification

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.topology import welded, without_unused

# The library's error thresholds are absolute, and suit an object of about this radius.
_WORKING_RADIUS = 10.0
# The library keeps the mesh in global state.
_LOCK = threading.Lock()


def simplify(mesh: Mesh, triangles: int) -> Mesh:
    """The surface with about this many triangles at most, by quadric edge collapses.

    The vertices are new ones: the result is not in correspondence with the input.
    """
    mesh = without_unused(welded(mesh))
    if len(mesh.triangles) <= triangles:
        return mesh
    centre, scale = mesh.centre(), _WORKING_RADIUS / mesh.radius()
    with _LOCK:
        vertices, faces, *_ = fast_simplification.simplify(
            (mesh.vertices - centre) * scale, mesh.triangles, target_count=triangles
        )
    return without_unused(Mesh(vertices / scale + centre, faces, mesh.space))
