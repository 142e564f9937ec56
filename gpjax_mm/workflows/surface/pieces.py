"""Bringing the pieces of one object, each scanned in its own frame, into that of the first."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.patch import prepare_patch
from gpjax_mm.workflows.surface.frame import Frame
from gpjax_mm.workflows.surface.measurement import Carried
from gpjax_mm.workflows.surface.mode import Mode, start_at
from gpjax_mm.workflows.surface.partial_fit import START_NOISE, PartialMode
from gpjax_mm.workflows.surface.template import Template

Motion = Float[np.ndarray, "4 4"]


def moved(mesh: Mesh, motion: Motion) -> Mesh:
    return mesh.with_vertices(mesh.vertices @ motion[:3, :3].T + motion[:3, 3])


def matrix_of(frame: Frame) -> Motion:
    """`frame.enter` as a matrix."""
    return _motion(np.eye(3) / frame.scale, frame.origin, np.zeros(3))


def rough_motions(template: Template, modes: Sequence[PartialMode]) -> list[Motion]:
    """Each piece goes where the first one's fit has the nodes that it covers in its own."""
    nodes = Carried(*jax.device_get((template.full.model.points, template.full.model.basis)))

    def nodes_of(mode: Mode) -> Float[np.ndarray, "nodes 3"]:
        return nodes.placed(mode.params, float(mode.handedness))

    motions, goal = [np.eye(4)], nodes_of(modes[0].mode)
    for each in modes[1:]:
        own = nodes_of(each.mode)
        covered = KDTree(own).query(np.asarray(each.used.points) + np.asarray(each.used.centre))[1]
        start, end = own[covered], goal[covered]
        turn = Rotation.align_vectors(end - end.mean(axis=0), start - start.mean(axis=0))[0]
        motions.append(_motion(turn.as_matrix(), start.mean(axis=0), end.mean(axis=0)))
    return motions


def joint_start(template: Template, pieces: Sequence[Mesh], first: PartialMode) -> PartialMode:
    """The first piece's mode for all of them, with a block for what the others still move."""
    params = first.mode.params | {"pieces": jnp.zeros(6 * (len(pieces) - 1))}
    mode = start_at(params, START_NOISE * template.size, first.mode.handedness)
    return first._replace(mode=mode, whole=prepare_patch(pieces))


def fine_motions(joint: PartialMode) -> list[Motion]:
    pivots = np.asarray(joint.whole.pivots) + np.asarray(joint.whole.centre)
    rows = np.pad(np.float64(joint.mode.params["pieces"]), (6, 0)).reshape(-1, 2, 3)
    return [
        _motion(Rotation.from_rotvec(turn).as_matrix(), pivot, pivot + shift)
        for (turn, shift), pivot in zip(rows, pivots, strict=True)
    ]


def _motion(
    linear: Float[np.ndarray, "3 3"], start: Float[np.ndarray, "3"], end: Float[np.ndarray, "3"]
) -> Motion:
    return np.block([[linear, (end - linear @ start)[:, None]], [np.zeros(3), np.ones(1)]])
