"""Scalismo's landmark JSON. The extra key `coordinateSystem` is ours; Scalismo ignores it."""

import json
from typing import Any

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.landmark_formats.stored import (
    Entry,
    Specimen,
    collect,
    common_space,
    json_name,
    json_point,
)


def parse(document: Any) -> list[Specimen]:
    if not isinstance(document, list) or not all(isinstance(item, dict) for item in document):
        raise InputError('not landmarks: expected a list of objects with "id" and "coordinates"')
    space = common_space(filter(None, (item.get("coordinateSystem") for item in document)))
    return [Specimen(collect([_entry(item) for item in document], space))]


def _entry(item: dict[str, Any]) -> Entry:
    name = json_name(item.get("id"))
    point = json_point(item["coordinates"], name)
    if not (uncertainty := item.get("uncertainty")):
        return Entry(name, point)
    deviations = np.array(uncertainty["stddevs"], float)
    axes = np.array(uncertainty["pcvectors"], float)
    dim = len(point)
    if deviations.shape != (dim,) or axes.shape != (dim, dim) or (deviations < 0).any():
        raise InputError(
            f"the uncertainty of {name!r} needs {dim} stddevs, none negative, and {dim} pcvectors"
        )
    return Entry(name, point, (axes.T * deviations**2) @ axes)


def records(landmarks: Landmarks) -> list[dict[str, Any]]:
    items = []
    for name, point, covariance in zip(
        landmarks.ids, landmarks.points, landmarks.covariances, strict=True
    ):
        item: dict[str, Any] = {"id": name, "coordinates": point.tolist()}
        if covariance.any():
            variances, axes = np.linalg.eigh(covariance)
            item["uncertainty"] = {
                "stddevs": np.sqrt(variances[::-1].clip(0)).tolist(),
                "pcvectors": axes.T[::-1].tolist(),
            }
        if landmarks.space:
            item["coordinateSystem"] = landmarks.space
        items.append(item)
    return items


def encode(landmarks: Landmarks) -> str:
    return "[\n" + ",\n".join(f"  {json.dumps(item)}" for item in records(landmarks)) + "\n]\n"
