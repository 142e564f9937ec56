import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.landmarks import read_landmarks, read_specimens, write_landmarks

POINTS = [[1.5, -2.25, 3], [4, 5.5, 6]]
CLEAN = "A,1.5,-2.25,3\nB,4,5.5,6\n"
FCSV_HEADER = (
    "# Markups fiducial file version = 4.11\n# CoordinateSystem = LPS\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
)
FCSV_ROWS = '1,1.5,-2.25,3,0,0,0,1,1,1,0,A,"a, b",,2,0\n2,4,5.5,6,0,0,0,1,1,1,0,B,,,2,0\n'


def markups(*points, **settings):
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": points, **settings}]})


PLACED = [{"label": name, "position": point} for name, point in zip("AB", POINTS, strict=True)]
NAMED_FILES = [
    ("a.csv", CLEAN, None),
    ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n"), None),
    ("a.csv", '# a 5" bone\n\nA, 1.5, -2.25, 3\n,,,\nB, 4, 5.5, 6,,\n', None),
    ("a.csv", "sep=;\nA;1,5;-2,25;3\nB;4;5,5;6\n", None),
    ("a.csv", 'A,"1,5","−2,25",3\nB,4,"5,5",6\n', None),
    ("a.csv", "Femur 12, left\n" + CLEAN, None),
    ("a.csv", "Landmarks (x, y, z)\n\nNAME,X (mm),Y (mm),Z (mm)\n" + CLEAN, None),
    ("a.csv", "z,x,y,x_sd,Label\n3,1.5,-2.25,1,A\n6,4,5.5,1,B\n", None),
    ("a.csv", ",A,1.5,-2.25,3\n,B,4,5.5,6\n", None),
    ("a.csv", "label,r,a,s,defined\nA,1.5,-2.25,3,1\nC,,,,0\nB,4,5.5,6,1\n", "RAS"),
    ("a.tsv", CLEAN.replace(",", "\t"), None),
    ("a.txt", "Landmarks of specimen 12\nA  1,5 -2,25 3\nB  4   5,5   6\n", None),
    ("a.fcsv", FCSV_HEADER + FCSV_ROWS, "LPS"),
    ("a.fcsv", (FCSV_HEADER + FCSV_ROWS).replace(",", ";").replace(".", ","), "LPS"),
    ("a.fcsv", FCSV_HEADER.replace("LPS", "0") + FCSV_ROWS, "RAS"),
    ("a.fcsv", "# CoordinateSystem = 1\n" + FCSV_ROWS, "LPS"),
    ("a.fcsv", "# Fiducial List file\n" + CLEAN.replace("\n", ",1,1\n"), "RAS"),
    ("a.mrk.json", markups(*PLACED, {"label": "C", "positionStatus": "undefined"}), "LPS"),
    ("a.json", markups(*PLACED, coordinateSystem="RAS"), "RAS"),
    ("a.tlms", "A 1 1.5 -2.25 3\nC 0 7 7 7\n\nB 1 4 5.5 6\n", None),
    ("a.pts", "Version 1.0\n2\nA 1.5 -2.25 3\nB 4 5.5 6\n", None),
    (
        "a.pp",
        '<!DOCTYPE PickedPoints>\n<PickedPoints><point z="3" name="A" x="1.5" y="-2.25"/><point '
        'name="C" active="0"/><point name="B" active="1" x="4" y="5.5" z="6"/></PickedPoints>',
        None,
    ),
]


@pytest.mark.parametrize(("name", "content", "space"), NAMED_FILES)
def test_every_way_of_saving_reads_like_the_clean_table(saved, name, content, space):
    found = read_landmarks(saved(name, content))
    assert (found.ids, found.points.tolist(), found.space) == (("A", "B"), POINTS, space)


@pytest.mark.parametrize(
    ("name", "content", "dim"),
    [
        ("a.fcsv", "1.5 -2.25 3\n4 5.5 6", 3),
        ("a.csv", "x,y\n1.5,-2.25\n4,5.5\n", 2),
        ("a.pts", "version: 1\nn_points:  2\n{\n1.5 -2.25\n4 5.5\n}\n", 2),
        ("a.tps", "lm3=2\n1,5 -2,25 3\n4 5,5 6\nCURVES=1\nPOINTS=1\n7 7 7\nSCALE=2\n", 3),
    ],
)
def test_unnamed_points_are_called_by_their_position(saved, name, content, dim):
    found = read_landmarks(saved(name, content))
    assert (found.ids, found.space) == (("1", "2"), None)
    assert found.points.tolist() == [point[:dim] for point in POINTS]


def test_a_point_that_is_not_placed_keeps_its_position(saved):
    content = markups({"positionStatus": "missing"}, {"position": [1, 2, 3]})
    assert read_landmarks(saved("a.mrk.json", content)).ids == ("2",)


def test_both_spellings_of_an_accent_give_one_id(saved):
    assert read_landmarks(saved("a.csv", "e\u0301,1,2,3")).ids == ("\u00e9",)


def test_one_of_several_tps_specimens_must_be_chosen(saved, refused):
    path = saved("a.tps", "LM=1\n1 2\nID=a\n\nLM=1\n3 4\nID=b\nVARIABLES=Area=2\nSCALE=0.5\n")
    with refused(path, "2 specimens"):
        read_landmarks(path)
    assert read_landmarks(path, "b").points.tolist() == [[3, 4]]
    assert [each.details["scale"] for each in read_specimens(path)] == [None, 0.5]


def test_each_inner_list_of_pcvectors_is_one_axis(saved):
    uncertainty = {"stddevs": [3, 2, 1], "pcvectors": [[0, 1, 0], [0, 0, 1], [1, 0, 0]]}
    content = json.dumps([{"id": "A", "coordinates": [0, 0, 0], "uncertainty": uncertainty}])
    covariance = read_landmarks(saved("a.json", content)).covariances[0]
    np.testing.assert_array_equal(covariance, np.diag([1, 9, 4]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", CLEAN + "A,7,8,9\n", "duplicate landmark ids: 'A'"),
        ("a.csv", CLEAN.replace("5.5", "NaN"), "'B' has NaN"),
        ("a.csv", "C,NA,NA,NA\n" + CLEAN, "line 1: 'NA' is not a number"),
        ("a.csv", "C,1,x,y\n" + CLEAN, "line 1: 'x' is not a number"),
        ("a.csv", CLEAN + "C,1,2\n", "line 3: a coordinate is missing"),
        ("a.csv", CLEAN + "Total,5.5,3.25,9\n", "line 3: 'Total' looks like a summary"),
        ("a.csv", CLEAN.replace(".", ","), "decimal commas"),
        ("a.csv", "A;1,234;2.5;3\n", "'1,234' is ambiguous"),
        ("a.csv", "1,5,6\n2,7,8\n3,9,9\n", "could be ids or x"),
        ("a.csv", "id,x1,y1,x2,y2\nA,1,2,3,4\n", "one landmark a row"),
        ("a.csv", "id,x,y,z\n", "no line holds coordinates"),
        ("a.csv", CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("a.fcsv", FCSV_HEADER + FCSV_ROWS.replace(".", ","), "decimal commas"),
        ("a.fcsv", FCSV_HEADER.replace("LPS", "IJK") + FCSV_ROWS, "'IJK' is not supported"),
        ("a.json", '[{"id": "A", "coordinates": [1, 2', "cut-off JSON"),
        ("a.json", '[{"id": "A"}]', "lacks 'coordinates'"),
        ("a.json", '[{"coordinates": [1, 2, 3]}, {"coordinates": [1, 2]}]', "2 coordinates"),
        ("a.json", '{"name": "other"}', "not landmarks"),
        ("a.json", markups({"positionStatus": "done"}), "unknown positionStatus"),
        ("a.tlms", "A 1.5 2.5 3.5\n", "id visible x y"),
        ("a.pts", "version: 1\nn_points: 2\n{\n1 2\n", "cut off"),
        ("a.pts", "Version 1.0\n2\nA 1 2 3\n", "declares 2"),
        ("a.pp", "<PickedPoints><point", "cut off"),
        ("a.tps", "LM=2\n1 2\nID=a\n", "1 points follow LM=2"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(saved, refused, name, content, cause):
    path = saved(name, content)
    with refused(path, cause):
        read_landmarks(path)


@pytest.mark.parametrize("suffix", [".json", ".mrk.json", ".fcsv", ".csv", ".tlms", ".pp"])
@given(
    points=st.dictionaries(
        st.text("xyAé.-_019", min_size=1, max_size=4),
        st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3),
        min_size=1,
        max_size=4,
    ),
    space=st.sampled_from(["RAS", "LPS"]),
)
def test_writing_then_reading_returns_the_landmarks(scratch, suffix, points, space):
    write_landmarks(scratch / f"a{suffix}", Landmarks([*points], [*points.values()], space=space))
    found = read_landmarks(scratch / f"a{suffix}")
    assert list(zip(found.ids, found.points.tolist(), strict=True)) == list(points.items())
    assert found.space == (None if suffix in (".tlms", ".pp") else space)


@given(seed=st.integers(0, 99), dim=st.sampled_from([2, 3]), rank=st.integers(0, 3))
def test_scalismo_json_keeps_covariances(scratch, seed, dim, rank):
    factors = np.random.default_rng(seed).normal(size=(2, dim, rank))
    landmarks = Landmarks("AB", np.ones((2, dim)), factors @ factors.mT)
    write_landmarks(scratch / "a.json", landmarks)
    found = read_landmarks(scratch / "a.json")
    np.testing.assert_allclose(found.covariances, landmarks.covariances, atol=1e-12)


def test_an_id_that_a_format_would_corrupt_is_refused(tmp_path, refused):
    with refused(tmp_path / "a.csv", "cannot hold the id 'a,b'"):
        write_landmarks(tmp_path / "a.csv", Landmarks(["a,b"], [[1, 2, 3]]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("separator", ["\t", ", ", "; ", " | "])
@pytest.mark.parametrize("point", [[10, 20], [10.5, 20, 30]])
def test_a_number_in_a_name_is_not_a_coordinate(saved, separator, point):
    rows = [separator.join([f"LM {number}", *map(str, point)]) for number in (1, 7)]
    header = separator.join(["label", *"xyz"[: len(point)]])
    for lines in (rows, [header, *rows]):
        found = read_landmarks(saved("a.txt", "\n".join(lines)))
        assert (found.ids, found.points.tolist()) == (("LM 1", "LM 7"), [point, point])
