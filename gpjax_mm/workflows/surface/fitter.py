"""Fitting one surface with the defaults: meshes in, a judged result in the target's frame out."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.gaps import Gaps
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.point_cloud import as_scan
from gpjax_mm.io.files import blaming
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.surface import verdict
from gpjax_mm.workflows.surface.draws import draw
from gpjax_mm.workflows.surface.frame import THOUSANDS
from gpjax_mm.workflows.surface.measurement import Ensemble, as_figures
from gpjax_mm.workflows.surface.mode import Mode
from gpjax_mm.workflows.surface.overlap import Overlap
from gpjax_mm.workflows.surface.pathology import describe_lesions, without_lesions
from gpjax_mm.workflows.surface.placer import Placer
from gpjax_mm.workflows.surface.result import SurfaceFit
from gpjax_mm.workflows.surface.solver import Solution, Solver
from gpjax_mm.workflows.verdict import chain_doubts, landmark_doubts


class _Attempt(NamedTuple):
    """`misfits` are the doubts about whether the model explains the scan at all."""

    solution: Solution
    overlap: Overlap
    misfits: list[str]


class SurfaceFitter:
    """A model prepared once, to be called on any number of targets, from any thread.

    `samples` counts the kept draws of all chains. By default the chains run until they have
    converged, and 0 gives the MAP with its Laplace uncertainty. Each of `spans` is two landmark
    ids for a distance, or three for an angle.
    """

    @single_threaded_blas()
    def __init__(
        self,
        model: LowRankGP | Mesh,
        *,
        mirror: bool = False,
        samples: int | None = None,
        seed: int = 0,
        partial: bool = False,
        pathology: bool = False,
        detail: bool = True,
        model_error: bool = True,
        spans: Sequence[Sequence[str]] = (),
    ) -> None:
        if samples is not None and samples < 0:
            raise InputError(f"`samples` must not be negative, got {samples}")
        self.model = generic_model(model) if isinstance(model, Mesh) else model
        for ids in spans:
            if len(set(ids)) != len(ids) or len(ids) not in (2, 3):
                raise InputError(
                    f"a distance takes two different ids and an angle three, not {ids}"
                )
            self.model.landmarks_covering(Landmarks(ids, np.zeros((len(ids), 3))))
        self.samples, self.seed, self.spans = samples, seed, spans
        self.partial, self.pathology, self.detail = partial, pathology, detail
        self.solver = Solver(self.model, mirror=mirror, model_error=model_error)
        self.placer = Placer(self.solver)

    @single_threaded_blas()
    def __call__(
        self,
        target: Mesh | Sequence[Mesh],
        landmarks: Landmarks | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> SurfaceFit:
        """Several meshes are pieces of one object, each in a frame of its own.

        `progress` is told each further share of the expected work that is done.
        """
        began, template, placer = time.perf_counter(), self.solver.template, self.placer
        pieces = [target] if isinstance(target, Mesh) else list(target)
        attempt, swellings = self._solve(pieces, landmarks), []
        if self.pathology:
            healthy, swellings = without_lesions(template, attempt.solution)
            attempt = self._judge(healthy) if swellings else attempt
        solution, overlap, misfits = attempt
        mode, frame = solution.mode, solution.frame
        doubts = verdict.side_doubts(solution, self.solver.mirror) + misfits
        draws, components = draw(
            self.solver, solution, self.samples, self.seed, progress, extend=not doubts
        )

        lesions, labels, ignored = describe_lesions(swellings, overlap, frame)
        detail = overlap.detail(ignored) if self.detail else 0 * overlap.field.normals
        ensemble = Ensemble.of(mode.params, draws.blocks, float(mode.handedness), frame)
        placed = placer.place(solution, ensemble, components, detail)
        fields = {"observed": overlap.observed & ~ignored, "outlier": overlap.outlier}
        if self.pathology:
            fields |= {"lesion": labels, "deviation": overlap.deviation}
        fields = {name: values[placer.stand_in] for name, values in fields.items()}
        scan, mesh = solution.scan, placed.mesh
        distances = overlap.scan(mesh.vertices).distances, locate(mesh, scan.vertices).distances
        scan_outlier = overlap.outlier_probability(distances[1])
        gaps = Gaps(*distances, mesh.vertex_areas(), scan.vertex_areas())
        if solution.is_partial:
            gaps = gaps.among(fields["observed"], scan_outlier < 0.5)
            doubts += verdict.placement_doubts(solution, placed.sd, overlap)
            if not (self.partial or len(pieces) > 1 or lesions):
                doubts += verdict.part_doubts(overlap, whole_failed=self._tries_whole(pieces))
        doubts += verdict.lesion_doubts(lesions) + verdict.unit_doubts(frame.scale)
        doubts += verdict.pose_doubts(solution)
        if landmarks is not None:
            doubts += self._landmark_doubts(solution, landmarks)
        doubts += chain_doubts(draws)
        summary = {
            "verdict": "doubtful" if doubts else "good",
            "mean_distance": gaps.mean,
            "hausdorff": gaps.hausdorff,
            "median_sd": float(np.median(placed.sd)),
            "noise": overlap.noise,
            "mirrored": solution.mirrored,
            "partial": solution.is_partial,
            "observed": overlap.observed_share,
            "explained": overlap.explained_share,
            **as_figures(placer.measurements(placed, self.spans)),
            **({"lesions": lesions} if self.pathology else {}),
            **draws.figures,
            "seconds": time.perf_counter() - began,
            "warnings": doubts,
            "centre": self.solver.centre.tolist(),
            "unit_scale": frame.scale,
            **({"motions": [m.tolist() for m in solution.motions]} if solution.motions else {}),
        }
        sides = distances[0], scan, distances[1]
        shifts = frame.leave(draws.blocks["translation"].astype(float)) - self.solver.centre
        blocks = self.solver.shown(draws.blocks) | {"translation": shifts}
        reported = placed.landmarks, dataclasses.replace(draws, blocks=blocks), summary
        return SurfaceFit(mesh, placed.sd, *sides, *reported, fields, scan_outlier, placed.shapes)

    def _tries_whole(self, pieces: Sequence[Mesh]) -> bool:
        is_one_mesh = len(pieces) == 1 and len(pieces[0].triangles) > 0
        return is_one_mesh and not (self.partial or self.pathology)

    def _solve(self, pieces: Sequence[Mesh], landmarks: Landmarks | None) -> _Attempt:
        """A whole fit that leaves doubts gives way to a partial one that leaves none."""
        scans = []
        for number, piece in enumerate(pieces, 1):
            with blaming(f"piece {number}") if len(pieces) > 1 else nullcontext():
                scans.append(as_scan(piece))
        if not self._tries_whole(pieces):
            return self._judge(self.solver.partial(scans, landmarks))
        whole = self._judge(self.solver.whole(scans[0], landmarks))
        # A partial fit would take a whole object in centimetres for a chip.
        is_rescaled = whole.solution.frame.scale not in THOUSANDS
        if not whole.misfits or (is_rescaled and verdict.lies_close(whole.overlap.gaps)):
            return whole
        partial = self._judge(self.solver.partial(scans, landmarks))
        return whole if partial.misfits else partial

    def _judge(self, solution: Solution) -> _Attempt:
        mode, overlap = solution.mode, self.placer.overlap(solution)
        sds = np.asarray(compiled(Mode.prior_sds)(mode, self.solver.template))
        coefficients = np.asarray(mode.params["shape"]) / sds
        shape = self.placer.shape(solution)
        misfits = verdict.shape_doubts(self.placer.surface, shape, coefficients)
        if not solution.is_partial:
            misfits += verdict.surface_doubts(overlap.gaps, overlap.noise)
        elif not misfits:
            misfits = verdict.overlap_doubts(overlap)
        return _Attempt(solution, overlap, misfits)

    def _landmark_doubts(self, solution: Solution, observed: Landmarks) -> list[str]:
        assert solution.landmarks is not None and self.model.landmarks is not None
        term = dataclasses.replace(solution.landmarks, handedness=solution.mode.handedness)
        sds = np.linalg.norm(term.offsets(solution.mode.params), axis=1)
        return landmark_doubts(self.model.landmarks.ids, sds) + verdict.line_doubts(observed)


def fit_surface(
    model: LowRankGP | Mesh,
    target: Mesh | Sequence[Mesh],
    landmarks: Landmarks | None = None,
    **options: Any,
) -> SurfaceFit:
    """Fit one target, with the options of `SurfaceFitter`. A plain mesh gets the generic prior."""
    return SurfaceFitter(model, **options)(target, landmarks)
