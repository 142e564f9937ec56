"""Coarser copies of a mesh."""

import threading

import fast_simplification

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.topology import boundary_edges, neighbours, welded, without_unused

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
    # Collapses eat into a border, so it is kept whole where that leaves enough for the inside.
    keep_border = boundary_edges(neighbours(mesh.triangles)) <= triangles / 4
    with _LOCK:
        vertices, faces, *_ = fast_simplification.simplify(
            (mesh.vertices - centre) * scale,
            mesh.triangles,
            target_count=triangles,
            preserve_border=keep_border,
        )
    return without_unused(Mesh(vertices / scale + centre, faces, mesh.space))
