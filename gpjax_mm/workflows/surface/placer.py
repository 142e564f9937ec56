"""A model's points at full resolution, as a solved fit places them in the scan's frame."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.repair import repaired
from gpjax_mm.geometry.topology import is_open
from gpjax_mm.workflows.surface.measurement import (
    Carried,
    Ensemble,
    Interval,
    Shapes,
    landmark_intervals,
    size_intervals,
    turn,
)
from gpjax_mm.workflows.surface.overlap import Overlap
from gpjax_mm.workflows.surface.solver import Solution, Solver
from gpjax_mm.workflows.surface.uncertainty import Component, covariances_of


class Placed(NamedTuple):
    mesh: Mesh
    sd: Float[np.ndarray, " n"]
    landmarks: Landmarks | None
    shapes: Shapes


class Placer:
    """`surface` is the centred mean with repaired triangles.

    A vertex that those do not use, such as a twin at a seam, follows its `stand_in`.
    """

    def __init__(self, solver: Solver) -> None:
        model = self.model = solver.model
        self.size = float(solver.template.size)
        self.vertices = Carried(model.mean - solver.centre, model.basis)
        self.surface = repaired(model.reference.with_vertices(self.vertices.mean))
        self.is_closed = not is_open(self.surface)
        self.stand_in = np.arange(len(model.mean))
        is_used = np.bincount(self.surface.triangles.ravel(), minlength=len(model.mean)) > 0
        if not is_used.all():
            nearest = KDTree(model.mean[is_used]).query(model.mean[~is_used])[1]
            self.stand_in[~is_used] = np.flatnonzero(is_used)[nearest]

        self.landmarks = Carried(np.zeros((0, 3)), model.basis[:0])
        if model.landmarks is not None:
            points, basis = model.at(model.landmarks.points)
            self.landmarks = Carried(points - solver.centre, basis)
            self.feet = locate(self.surface, self.landmarks.mean)
        coarse = jax.device_get(solver.template.full.model)
        self.nodes = Carried(np.asarray(coarse.vertices), np.asarray(coarse.basis))
        self.coarse = np.asarray(coarse.triangles)

    def shape(self, solution: Solution) -> Mesh:
        """In the frame of the mean."""
        offsets = self.model.basis @ np.asarray(solution.mode.params["shape"], np.float32)
        return self.surface.with_vertices(self.vertices.mean + offsets)

    def overlap(self, solution: Solution) -> Overlap:
        mode, frame = solution.mode, solution.frame
        vertices = frame.leave(self.vertices.placed(mode.params, float(mode.handedness)))
        fit = _facing(self.surface.with_vertices(vertices), solution)
        lengths = float(mode.noise) * frame.scale, self.size * frame.scale
        return Overlap(fit, solution.scan, *lengths, partial=solution.is_partial)

    def place(
        self,
        solution: Solution,
        ensemble: Ensemble,
        components: Sequence[Component],
        detail: Float[np.ndarray, "n 3"],
    ) -> Placed:
        """`detail` is in the scan's frame. It becomes part of the mean, so every draw has it."""
        mode, frame, space = solution.mode, solution.frame, solution.scan.space
        handedness = float(mode.handedness)
        detail = detail[self.stand_in] @ turn(mode.params, handedness) / frame.scale

        def placed(points: Carried) -> tuple[np.ndarray, np.ndarray]:
            covariances = covariances_of(points, components) * frame.scale**2
            return frame.leave(points.placed(mode.params, handedness)), covariances

        vertices, marks = self.vertices._replace(mean=self.vertices.mean + detail), self.landmarks
        points, covariances = placed(vertices)
        mesh = _facing(Mesh(points, self.model.reference.triangles, space), solution)
        carried = None
        if self.model.landmarks is not None:
            around = detail[self.surface.triangles[self.feet.triangle]]
            if solution.landmarks is not None:  # An observed one is where its observation put it.
                around[np.asarray(solution.landmarks.weights) > 0] = 0
            marks = marks._replace(
                mean=marks.mean + np.einsum("qk,qkd->qd", self.feet.weights, around)
            )
            carried = Landmarks(self.model.landmarks.ids, *placed(marks), space)
        sd = np.einsum("nii->n", covariances) ** 0.5
        return Placed(mesh, sd, carried, Shapes(ensemble, vertices, marks))

    def measurements(self, placed: Placed, spans: Sequence[Sequence[str]]) -> dict[str, Interval]:
        ensemble, fit = placed.shapes.ensemble, self.surface.with_vertices(placed.mesh.vertices)
        found = size_intervals(ensemble, fit, self.nodes, self.coarse, is_closed=self.is_closed)
        if placed.landmarks is not None:
            found |= landmark_intervals(ensemble, placed.shapes.landmarks, placed.landmarks, spans)
        return found


def _facing(mesh: Mesh, solution: Solution) -> Mesh:
    """A mirror image turns the triangles inside out."""
    return Mesh(mesh.vertices, mesh.triangles[:, ::-1], mesh.space) if solution.mirrored else mesh
