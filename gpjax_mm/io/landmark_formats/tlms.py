"""The landmark lines of scalismo-faces: `id visible x y`, with z in 3D."""

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.landmark_formats.stored import (
    Entry,
    Specimen,
    collect,
    parse_point,
    refuse_ids,
    worded_lines,
)


def parse(text: str) -> list[Specimen]:
    entries = []
    for where, (name, *fields) in worded_lines(text):
        if len(fields) not in (3, 4) or not fields[0].removeprefix("-").isdecimal():
            raise InputError(f'{where} is not "id visible x y" or "id visible x y z"')
        entries.append(Entry(name, parse_point(fields[1:], where) if int(fields[0]) > 0 else None))
    return [Specimen(collect(entries))]


def encode(landmarks: Landmarks) -> str:
    refuse_ids(landmarks, r"\s")
    rows = zip(landmarks.ids, landmarks.points.tolist(), strict=True)
    return "".join(f"{name} 1 {' '.join(map(repr, point))}\n" for name, point in rows)
