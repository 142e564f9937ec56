import csv
import json

import numpy as np

from gpjax_mm.io.tables import write_csv, write_json


def test_json_is_strict_and_takes_arrays(tmp_path):
    write_json(tmp_path / "a.json", {"a": np.array([1, np.inf]), "b": (np.float32("nan"), True)})
    assert json.loads((tmp_path / "a.json").read_text()) == {"a": [1, None], "b": [None, True]}


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    rows = [{"name": "=1+1", "value": np.float32(-1.5)}, {"value": np.nan, "notes": ["a", "b,c"]}]
    write_csv(tmp_path / "a.csv", rows)
    found = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert found == [["name", "value", "notes"], ["'=1+1", "-1.5", ""], ["", "", "a; b,c"]]


def test_records_and_matrices_become_readable_cells(tmp_path):
    lesions = [{"centre": np.array([1.0, -2.5, 1 / 3]), "height": 5.0}, {"height": -1.25}]
    write_csv(tmp_path / "a.csv", [{"lesions": lesions, "motions": [np.eye(2)] * 2, "none": []}])
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[1] == [
        "centre (1, -2.5, 0.333333), height 5; height -1.25",
        "((1, 0), (0, 1)); ((1, 0), (0, 1))",
        "",
    ]
