"""The part of a photograph's report on what was detected, and what the posterior believed."""

from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image

from gpjax_mm.detection.candidates import COVER_SPAN, Candidate
from gpjax_mm.detection.squares import Square, as_image
from gpjax_mm.report.pictures import Picture, address, over
from gpjax_mm.workflows.detection.findings import DetectedFit
from gpjax_mm.workflows.photo.result import CLASS_COLOURS

_OVERVIEW, _LARGE, _SMALL = 640, 320, 96
_RESPONSE = np.array([1.0, 0.1, 0.7])
_FATES = {
    "duplicate": "repeats a face",
    "maps": "refuted: no pose explains its maps",
    "picture": "refuted by the picture",
}


def detection_section(fit: DetectedFit) -> dict[str, Any]:
    image, findings = as_image(fit.photo.pixels), fit.search.findings
    chosen = findings[fit.number - 1].candidate
    covers = {"Hair map": (chosen.hair, 3), "Occluder map": (chosen.occluder, 1)}
    around = chosen.square.grown(COVER_SPAN)
    pictures = {"Landmark maps": _with_maps(image, chosen, _LARGE)} | {
        title: _tinted(image, around, values, CLASS_COLOURS[colour], _LARGE)
        for title, (values, colour) in covers.items()
        if values is not None
    }
    assert fit.landmarks is not None
    places = chosen.square.places(fit.landmarks.select(fit.search.ids).points)
    rows = [
        {
            "number": number,
            "finding": finding,
            "fate": _FATES.get(finding.fate, "fitted face" if number == fit.number else "face"),
            "corners": finding.candidate.square.corners(),
            "picture": address(_with_maps(image, finding.candidate, _SMALL)),
        }
        for number, finding in enumerate(findings, 1)
    ]
    return {
        "overview": address(np.asarray(image.reduce(max(image.size) // _OVERVIEW or 1))),
        "size": image.size,
        "pictures": {title: address(picture) for title, picture in pictures.items()},
        "marks": list(zip(fit.search.ids, places, fit.beliefs, strict=True)),
        "rows": rows,
    }


def _with_maps(image: Image.Image, candidate: Candidate, size: int) -> Picture:
    return _tinted(image, candidate.square, candidate.maps.max(axis=0), _RESPONSE, size)


def _tinted(
    image: Image.Image,
    square: Square,
    values: Float[np.ndarray, "s s"],
    colour: np.ndarray,
    size: int,
) -> Picture:
    grey = np.asarray(square.cut(image, size).convert("L"))[..., None] / 255
    strength = Image.fromarray(values.astype("f4")).resize((size, size), Image.Resampling.BILINEAR)
    return over(colour, 0.8 * np.asarray(strength)[..., None], grey)
