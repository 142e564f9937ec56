"""Finding the faces in a photograph: the detector proposes, and the model decides."""

import dataclasses
import time
from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from gpjax_mm.detection.candidates import COVER_SPAN, MOST_CANDIDATES, Candidate, Detector
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.inference.terms import LogDensity
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.face import Linear
from gpjax_mm.workflows.detection.competition import compete
from gpjax_mm.workflows.detection.findings import Finding, Search
from gpjax_mm.workflows.detection.matching import Matching, match_ids
from gpjax_mm.workflows.detection.poses import RIGID_SD, best_pose, detection_maps, only
from gpjax_mm.workflows.photo.climb import Settings
from gpjax_mm.workflows.photo.start import camera_of
from gpjax_mm.workflows.photo.template import FaceTemplate
from gpjax_mm.workflows.photo.trial import try_start
from gpjax_mm.workflows.photo.verdict import image_figures
from gpjax_mm.workflows.photo.window import Mask

# For support and likeness: where they speak neither for a face nor against, and their slopes.
_EVEN, _SLOPES = np.array([0.7, 0.35]), np.array([12.0, 15.0])
_FAINT, _CLEAR, _USUAL_LIKENESS = 0.2, 0.33, 0.6
_SAME_FACE = 0.6  # Two fits whose origins are closer than this, in eye distances.
_OCCLUDER_TRUST = 0.8  # The segmentation believes a mask, and this one is a guess.
_LONGEST_MASK = 2048


def matching_of(template: FaceTemplate, ids: Sequence[str], ibug: bool) -> Matching:
    return match_ids(ids, ibug, template.landmark_ids, np.asarray(template.face.landmarks.mean))


def find_faces(
    template: FaceTemplate,
    photo: Photo,
    detector: Detector,
    settings: Settings,
    terms: Sequence[LogDensity] = (),
    masks: tuple[Mask, Mask] = (None, None),
    seed: int = 0,
) -> Search:
    """Given `masks`, visible and hair, take the place of the detector's."""
    began = time.perf_counter()
    detections = detector(photo.pixels)
    rows, own, _ = matching_of(template, detections.ids, detections.ibug)
    ids = tuple(template.landmark_ids[row] for row in own)
    strongest = sorted(detections.candidates, key=lambda each: -each.probability)[:MOST_CANDIDATES]
    if not (candidates := [dataclasses.replace(each, maps=each.maps[rows]) for each in strongest]):
        return Search([], ids, photo, time.perf_counter() - began, rows)
    mean, basis = (np.asarray(field)[own] for field in template.face.landmarks)
    points, still = on_device((Linear(mean, basis), Linear(mean, basis[..., :0])))  # pyright: ignore
    view, prior = camera_of(photo)
    rigid = detection_maps(still, candidates, view, RIGID_SD)
    poses = [best_pose(only(rigid, row), prior, each) for row, each in enumerate(candidates)]

    findings = []
    for candidate, pose in zip(candidates, poses, strict=True):
        support = float(pose.support)
        if not _odds(candidate, support, _USUAL_LIKENESS) > 0:
            findings.append(Finding(candidate, "maps", support))
            continue
        term = detection_maps(points, [candidate], view)
        start = {name: block for name, block in pose.around.mean.items() if name != "shape"}
        trial = try_start(
            template, photo, start, [term, *terms], _masks(candidate, photo, *masks), settings
        )
        likeness = image_figures(trial.scene, trial.estimate)["likeness"]
        findings.append(Finding(candidate, "picture", support, 0.0, likeness, term, trial))

    findings = _judged(findings)
    ranks = np.array([_rank(each) for each in findings])
    evidence = np.array([_evidence(each) for each in findings])
    rivals = (ranks == ranks.min()) & (ranks < 2)
    shares = compete(rigid, prior, poses, np.where(rivals, evidence, -np.inf), seed)
    order = np.lexsort((-evidence, -shares.round(2), ranks))
    findings = [findings[row]._replace(share=float(shares[row])) for row in order]
    return Search(findings, ids, photo, time.perf_counter() - began, rows)


def _evidence(finding: Finding) -> float:
    return finding.trial.evidence if finding.trial else -np.inf


def _masks(candidate: Candidate, photo: Photo, visible: Mask, hair: Mask) -> tuple[Mask, Mask]:
    around = candidate.square.grown(COVER_SPAN)

    def spanning(values: np.ndarray) -> np.ndarray:
        fine_enough = int(2 * len(values) * max(photo.size) / around.side) + 64
        return around.paste(values, photo.size, min(fine_enough, _LONGEST_MASK))

    if visible is not None or hair is not None:
        return visible, hair
    return (
        None if candidate.occluder is None else 1 - _OCCLUDER_TRUST * spanning(candidate.occluder),
        None if candidate.hair is None else spanning(candidate.hair),
    )


def _odds(candidate: Candidate, support: float, likeness: float) -> float:
    """Log odds that a candidate is a face, whatever else the picture shows."""
    stated = logit(np.clip(candidate.probability, 0.01, 0.95))
    return float(stated + _SLOPES @ ([support, likeness] - _EVEN))


def _rank(finding: Finding) -> int:
    """0 for a clear face, 1 for a faint one, which competes only with its like, and 2 for none."""
    return 2 if finding.fate != "face" else int((finding.likeness or 0) < _CLEAR)


def _judged(findings: list[Finding]) -> list[Finding]:
    """With the fates "face" and "duplicate" given out."""
    result, places = list(findings), []
    for row in np.argsort([-_evidence(each) for each in findings]):
        candidate, _, support, _, likeness, _, trial = findings[row]
        if trial and likeness and likeness >= _FAINT and _odds(candidate, support, likeness) > 0:
            origin, scale = (np.asarray(trial.estimate.params[b]) for b in ("position", "scale"))
            is_new = all(np.linalg.norm(origin - at) > _SAME_FACE * unit for at, unit in places)
            result[row] = findings[row]._replace(fate="face" if is_new else "duplicate")
            places += [(origin, np.exp(scale[0]))] * is_new
    return result
