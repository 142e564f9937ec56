"""A face model made ready for photographs, once for all of them."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.topology import neighbours, welded
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.likelihoods.photo.face import Face, Linear, Traits
from gpjax_mm.models import anatomy
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.interpolation import interpolation
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.photo.colour_prior import colour_prior
from gpjax_mm.workflows.photo.restraint import restraints

_LARGEST_HOLE = 0.45  # Radius, in eye distances: a mouth is closed, and the back of a mask is not.
_HOLE_SHADE = 0.35
_RIM_WIDTH = 0.08


@dataclass(frozen=True)
class FaceTemplate:
    """`model` has a colour part. `face` has its vertices in `frame`, then one for each hole."""

    model: FaceModel
    frame: anatomy.Frame
    face: Face
    landmark_ids: tuple[str, ...]
    shape_priors: Posterior  # Beyond the standard normal one.


def prepare_face(model: FaceModel | LowRankGP) -> FaceTemplate:
    model = FaceModel(model) if isinstance(model, LowRankGP) else model
    mean = model.mesh()
    if not mean.area_vectors().any():
        raise InputError("a model for photographs needs triangles with an area, and this has none")
    ids, points, basis = _landmarks(model)
    frame = anatomy.upright_frame(mean, anatomy.understood(ids, points))
    known = anatomy.understood(ids, frame.enter(points))
    mesh = _facing_outwards(Mesh(frame.enter(mean.vertices), mean.triangles))
    centres, fans, rim = _holes(mesh)

    def extended(values: np.ndarray, factor: float = 1.0) -> np.ndarray:
        added = factor * centres @ values.reshape(len(values), -1)
        return np.concatenate([values, added.reshape(len(added), *values.shape[1:])], dtype="f4")

    def upright(basis: np.ndarray) -> np.ndarray:
        return np.asarray(frame.axes / frame.unit, np.float32) @ np.asarray(basis, np.float32)

    closed = Mesh(extended(mesh.vertices), np.concatenate([mesh.triangles, fans]))
    features = anatomy.features(mesh.vertices, known)
    colour = model.colour or colour_prior(model.shape.reference, closed, features)
    forms = [part.basis for part in (model.shape, model.expression) if part]
    form = extended(upright(np.concatenate(forms, axis=2)))
    traits = _traits(mesh, features, rim, is_face=bool(known))
    traits["busy"] = np.maximum(traits["busy"], centres.sum(axis=0) > 0)
    face = Face(
        Linear(*on_device((closed.vertices, form))),
        on_device(_bending(closed, form)),
        Linear(*(on_device(extended(part, _HOLE_SHADE)) for part in (colour.mean, colour.basis))),
        on_device(closed.triangles),
        on_device(extended(np.stack([traits[name] for name in Traits._fields], axis=1))),
        Linear(*on_device((frame.enter(points), upright(basis)))),
    )
    priors = restraints(mesh, form[..., : model.shape.rank], traits["inner"]) if known else ()
    return FaceTemplate(replace(model, colour=colour), frame, face, ids, Posterior(priors))


def frame_of(model: FaceModel) -> anatomy.Frame:
    return anatomy.upright_frame(model.mesh(), anatomy.understood(*_landmarks(model)[:2]))


def _landmarks(model: FaceModel) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """Their ids, their places on the mean face, and their basis."""
    known = model.shape.landmarks
    ids, places = (known.ids, known.points) if known else ((), np.empty((0, 3)))
    at = interpolation(model.shape.reference, places)
    bases = [at(part.basis) for part in (model.shape, model.expression) if part]
    return ids, at(model.mesh().vertices) + at.offsets, np.concatenate(bases, axis=2)


def _facing_outwards(mesh: Mesh) -> Mesh:
    volume = np.sum((mesh.vertices[mesh.triangles[:, 0]] - mesh.centre()) * mesh.area_vectors())
    return mesh if volume >= 0 else Mesh(mesh.vertices, mesh.triangles[:, ::-1])


def _holes(mesh: Mesh) -> tuple[sparse.csr_array, Int[np.ndarray, "f 3"], Int[np.ndarray, " r"]]:
    """Weights for the centre of each small hole, triangles that close it, and the other borders."""
    triangles, count = welded(mesh).triangles, len(mesh.vertices)
    triangle, corner = np.nonzero(neighbours(triangles) == np.arange(len(triangles))[:, None])
    tail, head = triangles[triangle, corner - 2], triangles[triangle, corner - 1]
    graph = sparse.coo_array((np.ones(len(tail)), (tail, head)), shape=(count, count))
    loop = np.unique(connected_components(graph)[1][tail], return_inverse=True)[1]
    sizes = np.bincount(loop)
    centres = sparse.csr_array((1 / sizes[loop], (loop, tail)), shape=(len(sizes), count))
    squares = np.sum((mesh.vertices[tail] - (centres @ mesh.vertices)[loop]) ** 2, axis=1)
    small = np.bincount(loop, squares) < sizes * _LARGEST_HOLE**2
    fans = np.stack([head, tail, count + np.cumsum(small)[loop] - 1], axis=1)
    return centres[np.flatnonzero(small)], fans[small[loop]], tail[~small[loop]]


def _traits(
    mesh: Mesh, features: dict[str, np.ndarray], rim: np.ndarray, is_face: bool
) -> dict[str, np.ndarray]:
    nothing = np.zeros(len(mesh.vertices))
    unknown = {"inner": nothing + 1, "beard": nothing, "hair": nothing}
    gaps = KDTree(mesh.vertices[rim]).query(mesh.vertices, distance_upper_bound=3 * _RIM_WIDTH)[0]
    return (anatomy.regions(mesh.vertices) if is_face else unknown) | {
        "busy": np.max([nothing, *features.values()], axis=0),
        "rim": np.minimum(2 * np.exp(-((gaps / _RIM_WIDTH) ** 2)), 1),
    }


def _bending(mesh: Mesh, basis: Float[np.ndarray, "n 3 rank"]) -> Float[np.ndarray, "n 3 rank"]:
    """The slope of each vertex's sum of area vectors, over that sum's length."""
    count, corners = len(mesh.vertices), mesh.vertices[mesh.triangles]
    rows, columns = np.arange(len(corners)).repeat(3), mesh.triangles.ravel()

    def by_corner(values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values.ravel(), (rows, columns)), shape=(len(corners), count))

    around = by_corner(np.ones(len(rows))).T
    lengths = np.linalg.norm(around @ mesh.area_vectors(), axis=1, keepdims=True)
    around = around * (0.5 / np.where(lengths > 0, lengths, np.inf))
    opposite = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    edges = [(around @ by_corner(opposite[..., axis])).astype("f4").tocsr() for axis in range(3)]
    moves = [np.ascontiguousarray(basis[:, axis]) for axis in range(3)]
    crossed = [edges[k - 2] @ moves[k - 1] - edges[k - 1] @ moves[k - 2] for k in range(3)]
    return np.stack(crossed, axis=1)
