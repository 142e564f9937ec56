"""What the search for faces found, and the fit of one of them."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from gpjax_mm.detection.candidates import Candidate
from gpjax_mm.errors import InputError
from gpjax_mm.inference.terms import Params
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.detection_maps import DetectionMaps
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.result import PhotoFit
from gpjax_mm.workflows.photo.trial import Trial


class Finding(NamedTuple):
    """A candidate and its `fate`: "face", "duplicate", or what refuted it, "maps" or "picture".

    `support` says from 0 to 1 how well its maps agree with one pose. `share` is its probability,
    if the picture shows one face. The last three are None for those that the maps refuted.
    """

    candidate: Candidate
    fate: str
    support: float
    share: float = 0.0
    likeness: float | None = None
    term: DetectionMaps | None = None
    trial: Trial | None = None

    def beliefs(self, params: Params) -> Float[np.ndarray, " k"]:
        """How probable it is that each map's detection is true, given a fit."""
        return np.asarray(compiled(DetectionMaps.beliefs)(self.term, params))[0]


class Search(NamedTuple):
    """`findings` begin with the faces, the most probable first.

    Their maps are these `rows` of the detector's, and show the model's landmarks `ids`.
    """

    findings: list[Finding]
    ids: tuple[str, ...]
    photo: Photo
    seconds: float
    rows: list[int]

    @property
    def faces(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fate == "face"]

    def listed(self) -> list[dict[str, Any]]:
        """Each face's number, the centre and the side of its square in pixels, and its share."""
        return [
            {"face": number, "x": round(x), "y": round(y), "side": round(side), "share": face.share}
            for number, face in enumerate(self.faces, 1)
            for x, y, side, _ in [face.candidate.square]
        ]

    def face(self, number: int) -> Finding:
        if not self.faces:
            refuted = f" (the model refuted all {len(self.findings)} of the detector's candidates)"
            raise InputError(
                f"no face was found{refuted * bool(self.findings)}; "
                "if there is one, give --target-landmarks"
            )
        if not 1 <= number <= len(self.faces):
            raise InputError(f"there is no face {number}: the picture shows {len(self.faces)}")
        return self.faces[number - 1]


@dataclasses.dataclass(frozen=True)
class DetectedFit(PhotoFit):
    """The fit of face `number`, from 1. `beliefs` say how probable each map's detection is."""

    search: Search
    number: int
    beliefs: Float[np.ndarray, " k"]


def detected_fit(
    fit: PhotoFit, search: Search, number: int, beliefs: Float[np.ndarray, " k"]
) -> DetectedFit:
    """The fit with its detections, which add to its summary."""
    fit.summary.update(face=number, faces=search.listed(), believed=float(np.mean(beliefs > 0.5)))
    fields = {field.name: getattr(fit, field.name) for field in dataclasses.fields(fit)}
    return DetectedFit(**fields, search=search, number=number, beliefs=beliefs)
