"""3D Slicer's markups JSON."""

import json
from typing import Any

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.landmark_formats.stored import (
    Entry,
    Specimen,
    collect,
    common_space,
    json_name,
    json_point,
    spatial_points,
)

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.0.json#"
)


def parse(document: dict[str, Any]) -> list[Specimen]:
    """The points of all point lists; those of curves and lines only if there is no list."""
    if not (markups := document.get("markups")):
        raise InputError('not landmarks: neither a Scalismo list nor Slicer\'s "markups"')
    used = [each for each in markups if each.get("type") == "Fiducial"] or markups
    space = common_space(each.get("coordinateSystem", "LPS") for each in used)
    entries = [_entry(point) for each in used for point in each.get("controlPoints", [])]
    units = used[0].get("coordinateUnits", "mm")
    details = {"markups": len(markups), "units": units[0] if isinstance(units, list) else units}
    return [Specimen(collect(entries, space), details=details)]


def _entry(point: dict[str, Any]) -> Entry:
    name = json_name(point.get("label"))
    status = (point.get("positionStatus") or "defined").strip().lower()
    if status not in ("defined", "undefined", "preview", "missing"):
        raise InputError(f"landmark {name!r} has the unknown positionStatus {status!r}")
    return Entry(name, json_point(point["position"], name) if status == "defined" else None)


def encode(landmarks: Landmarks) -> str:
    points = [
        {"id": str(number), "label": name, "position": point, "positionStatus": "defined"}
        for number, (name, point) in enumerate(spatial_points(landmarks), start=1)
    ]
    # Slicer takes an untagged mesh for LPS, so untagged landmarks stay on it.
    space = landmarks.space or "LPS"
    markup = {"type": "Fiducial", "coordinateSystem": space, "controlPoints": points}
    return json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n"
