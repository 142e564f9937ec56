"""3D Slicer's fiducial tables, from Slicer 3 on."""

import csv
import io
import re

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.landmark_formats.rows import split_rows
from gpjax_mm.io.landmark_formats.stored import Specimen, spatial_points
from gpjax_mm.io.landmark_formats.table import parse_table

_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SLICER_3_COLUMNS = "label,x,y,z,sel,vis"
_COLUMNS_COMMENT = re.compile(r"#\s*columns\s*=\s*", re.IGNORECASE)


def parse(text: str) -> list[Specimen]:
    text, headers = _COLUMNS_COMMENT.subn("", text)
    widest = max((len(row.fields) for row in split_rows(text)[0]), default=0)
    if widest <= 4 and not headers:  # Bare coordinates under this suffix are not Slicer's.
        return [Specimen(parse_table(text))]
    default = _COLUMNS if widest > 10 else _SLICER_3_COLUMNS
    return [Specimen(parse_table(text, default.split(",")))]


def encode(landmarks: Landmarks) -> str:
    text = io.StringIO()
    text.write("# Markups fiducial file version = 4.11\n")
    text.write(f"# CoordinateSystem = {landmarks.space or 'LPS'}\n# columns = {_COLUMNS}\n")
    csv.writer(text, lineterminator="\n").writerows(
        [number, *point, 0, 0, 0, 1, 1, 1, 0, name, "", ""]
        for number, (name, point) in enumerate(spatial_points(landmarks), start=1)
    )
    return text.getvalue()
