"""From a scan to the modes of its posterior: whole, partial, or in several pieces."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.closest_point import Surface, index_surface
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.patch import Patch, prepare_patch
from gpjax_mm.geometry.topology import is_open, merged
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.landmarks import landmarks as landmark_term
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.model_error import with_error_modes
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.surface import pieces as assembly
from gpjax_mm.workflows.surface.fit import find_mode
from gpjax_mm.workflows.surface.frame import Frame
from gpjax_mm.workflows.surface.mode import Mode
from gpjax_mm.workflows.surface.partial_align import PartialAligner
from gpjax_mm.workflows.surface.partial_fit import PartialMode, partial_modes, settle
from gpjax_mm.workflows.surface.template import Template, prepare_model

RIVAL_MARGIN = 5.0  # A place with this much less log evidence than the best is still possible.
SIDE_MARGIN = 15.0  # What a part's mirror image must gain, or lose, to settle its side.


@dataclass(frozen=True)
class Solution:
    """`scan` is the target as it faces, in its own frame; `data` is what the fit saw of it.

    `modes` are the possible places of a partial target, best first. `motions` take each piece to
    the first one's frame, and `unplaced` are the pieces that alone would fit in several places.
    """

    scan: Mesh
    frame: Frame
    mode: Mode
    data: Surface | Patch
    landmarks: LandmarkTerm | None
    modes: Sequence[PartialMode] = ()
    motions: Sequence[Float[np.ndarray, "4 4"]] = ()
    unplaced: Sequence[int] = ()

    @property
    def is_partial(self) -> bool:
        return isinstance(self.data, Patch)

    @property
    def mirrored(self) -> bool:
        return float(self.mode.handedness) < 0

    def posterior(self, template: Template) -> Posterior:
        return self.mode.posterior(template, self.data, self.landmarks)

    def at(self, modes: Sequence[PartialMode]) -> "Solution":
        mode = modes[0].mode._replace(mirror_gain=self.mode.mirror_gain)
        return replace(self, mode=mode, data=modes[0].used, modes=modes)


class Solver:
    """`model` is the given one with the modes of its error, if those are wanted."""

    def __init__(self, model: LowRankGP, *, mirror: bool, model_error: bool) -> None:
        self.model, self.mirror = with_error_modes(model) if model_error else model, mirror
        self.template = prepare_model(self.model, self.model.rank - model.rank)
        mean = model.mesh()
        self.centre, self.radius = mean.centre(), mean.radius()
        self.rank, nodes = model.rank, jax.device_get(self.template.full.model)
        rows = np.sqrt(nodes.weights, dtype=float)[:, None, None] * nodes.basis
        own, error = np.split(rows.reshape(-1, self.model.rank), [self.rank], axis=1)
        gram = own.T @ own
        self.own_part = np.linalg.lstsq(gram, own.T @ error, 1e-8)[0] if error.size else None

    def shown(self, blocks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """With `shape` the closest that the given model has to each draw, and `model_error`."""
        if self.own_part is None:
            return blocks
        own, error = np.split(blocks["shape"], [self.rank], axis=-1)
        closest = own + error @ self.own_part.T.astype(error.dtype)
        return blocks | {"shape": closest, "model_error": error}

    @functools.cached_property
    def aligner(self) -> PartialAligner:
        return PartialAligner(self.template)

    def whole(self, scan: Mesh, landmarks: Landmarks | None) -> Solution:
        frame = Frame.of(scan, self.radius, partial=False)
        surface, term = index_surface(frame.holding(scan)), self._term(landmarks, frame)
        mode = compiled(find_mode)(self.template, surface, term, np.bool_(self.mirror))
        return Solution(scan, frame, mode, surface, term)

    def partial(self, pieces: Sequence[Mesh], landmarks: Landmarks | None) -> Solution:
        """Each piece is placed alone, and then all climb together. Landmarks are the first's."""
        first = Frame.of(pieces[0], self.radius, partial=True)
        frames = [Frame.of(piece, self.radius, partial=True) for piece in pieces]
        if odd := [number for number, frame in enumerate(frames, 1) if frame.scale != first.scale]:
            raise InputError(f"piece {odd[0]} seems to be in other units than the first")
        term, found = self._term(landmarks, first), []
        patches = [prepare_patch([f.holding(p)]) for f, p in zip(frames, pieces, strict=True)]
        for piece, patch in zip(pieces, patches, strict=True):
            marks = None if found else term
            found.append(
                partial_modes(self.template, self.aligner, patch, marks, two_sided=is_open(piece))
            )

        plain, mirrored = ([_possible(modes, side) for modes in found] for side in (1, -1))
        gain = sum(b[0].evidence - a[0].evidence for a, b in zip(plain, mirrored, strict=True))
        chosen = mirrored if self.mirror and gain > SIDE_MARGIN else plain
        best = [modes[0] for modes in chosen]
        pieces = list(map(_as_it_faced, pieces, patches, best))
        mode = best[0].mode._replace(mirror_gain=gain)
        unplaced = [index for index, modes in enumerate(chosen) if len(modes) > 1]
        solution = Solution(pieces[0], first, mode, best[0].used, term, chosen[0], (), unplaced)
        if len(pieces) == 1:
            return solution

        held = [frame.holding(piece) for frame, piece in zip(frames, pieces, strict=True)]
        rough = assembly.rough_motions(self.template, best)
        start = assembly.joint_start(self.template, list(map(assembly.moved, held, rough)), best[0])
        (joint,) = settle(self.template, [start], term)
        motions = [
            np.linalg.inv(assembly.matrix_of(first)) @ fine @ coarse @ assembly.matrix_of(frame)
            for fine, coarse, frame in zip(assembly.fine_motions(joint), rough, frames, strict=True)
        ]
        scan = merged(list(map(assembly.moved, pieces, motions)))
        return replace(solution.at([joint]), scan=scan, motions=motions)

    def _term(self, landmarks: Landmarks | None, frame: Frame) -> LandmarkTerm | None:
        if landmarks is None:
            return None
        points = frame.enter(landmarks.points) + self.centre
        moved = Landmarks(landmarks.ids, points, landmarks.covariances / frame.scale**2)
        return landmark_term(self.model, moved)


def _possible(modes: Sequence[PartialMode], side: int) -> list[PartialMode]:
    best, *others = (each for each in modes if each.mode.handedness == side)
    return [best, *(each for each in others if each.evidence > best.evidence - RIVAL_MARGIN)]


def _as_it_faced(piece: Mesh, patch: Patch, best: PartialMode) -> Mesh:
    is_reversed = np.vdot(patch.normals, best.whole.normals) < 0
    return Mesh(piece.vertices, piece.triangles[:, ::-1], piece.space) if is_reversed else piece
