"""Landmarks brought into the coordinate system of their mesh."""

import numpy as np
from scipy.spatial import KDTree

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import sample_surface

_HALF_TURN = np.array([-1.0, -1.0, 1.0])  # Takes RAS to LPS, and back.
# Gaps are in units of the mesh's radius. The centre of a ball has a gap of 1.
_FAR = 1.1
_DOUBTFUL = 0.05
_CLEARLY_CLOSER = 3.0
_HUDDLED = 0.005  # A spread so small means metres on a mesh in millimetres.


def landmarks_in_frame_of(
    mesh: Mesh, landmarks: Landmarks, name: str
) -> tuple[Landmarks, list[str]]:
    """The landmarks in the mesh's coordinate system, and notes on what was done or is doubtful.

    Where both declare a system, the declarations decide. Where only the landmarks do, the mesh
    is taken to be in the one that puts them on it. Landmarks that declare none are never turned.
    `name` starts each message.
    """
    if landmarks.points.shape[1] != 3:
        raise InputError(f"{name}: these are 2D landmarks, and a mesh needs 3D ones")
    gap, turned_gap = _gaps(mesh, landmarks)
    stated, notes = landmarks.space, []
    other = "LPS" if stated == "RAS" else "RAS"
    if stated and mesh.space:
        turn = stated != mesh.space
    else:
        # On a nearly symmetric object both fit; then the numbers as stored are the safer bet.
        turn = bool(stated) and (_CLEARLY_CLOSER * turned_gap < gap or turned_gap < _FAR < gap)
    if turn:
        gap, turned_gap = turned_gap, gap
    _refuse_if_off(mesh, landmarks, name, gap, turned_gap)
    if stated and not mesh.space:
        action = f"were converted from {stated} to {other}" if turn else f"were kept as {stated}"
        notes.append(
            f"{name}: the mesh declares no coordinate system; the landmarks {action}, "
            "in which they lie on it."
        )
    if gap > _DOUBTFUL:
        notes.append(
            f"{name}: the landmarks lie {gap * mesh.radius():.3g} from the mesh; unless they are "
            "inner points, check RAS against LPS, and that the file is this specimen's."
        )
    signs = _HALF_TURN if turn else np.ones(3)
    covariances = landmarks.covariances * np.outer(signs, signs)
    space = mesh.space or (other if turn else stated)
    return Landmarks(landmarks.ids, landmarks.points * signs, covariances, space), notes


def _gaps(mesh: Mesh, landmarks: Landmarks) -> tuple[float, float]:
    """Median distance to the surface, as stored and turned; a few may lie far off."""
    sites = mesh.vertices
    if mesh.area_vectors().any():  # A coarse mesh's vertices are far apart.
        sites = np.concatenate([sites, sample_surface(mesh, 2**14).points])
    tree = KDTree(sites, balanced_tree=False, compact_nodes=False)
    distances, _ = tree.query(np.stack([landmarks.points, landmarks.points * _HALF_TURN]))
    stored, turned = np.median(distances, axis=1) / (mesh.radius() or 1.0)
    return float(stored), float(turned)


def _refuse_if_off(
    mesh: Mesh, landmarks: Landmarks, name: str, gap: float, turned_gap: float
) -> None:
    radius = mesh.radius()
    # One or two inner points may come close to the surface by chance when they are turned.
    fit_turned = len(landmarks.ids) > 2 and gap > max(_DOUBTFUL, _CLEARLY_CLOSER * turned_gap)
    if gap > _FAR or fit_turned:
        cause = (
            "the likely cause is RAS against LPS, since they fit with x and y negated"
            if turned_gap <= _FAR
            else "likely causes are RAS against LPS, other units, or another specimen's file"
        )
        raise InputError(
            f"{name}: the landmarks lie {gap * radius:.3g} from a mesh of radius {radius:.3g}; "
            f"{cause}"
        )
    spread = float(np.sqrt(landmarks.points.var(axis=0).sum()))
    if len(landmarks.ids) > 2 and spread < _HUDDLED * radius:
        raise InputError(
            f"{name}: the landmarks spread over only {spread:.3g} on a mesh of radius "
            f"{radius:.3g}; the likely cause is other units"
        )
