import json

import numpy as np
import pytest

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.landmarks import read_landmarks, write_landmarks
from gpjax_mm.io.meshes import read_mesh, write_mesh
from gpjax_mm.io.models import read_model, write_model
from gpjax_mm.io.render_parameters import read_render_parameters
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.describe import describe
from gpjax_mm.workflows.detection.choice import FORESTS

TRIANGLE = Mesh([[1, 2, 3], [4, 5, 6], [7, 8, 0]], [[0, 1, 2]], "RAS")


def test_a_mesh_is_described_as_stored(tmp_path):
    write_mesh(tmp_path / "a.ply", TRIANGLE)
    found = describe(tmp_path / "a.ply")
    assert (found["kind"], found["vertices"], found["triangles"]) == ("mesh", 3, 1)
    assert (found["first_vertex"], found["coordinate_system"]) == ([1, 2, 3], "RAS")


def test_json_files_are_told_apart_by_their_content(tmp_path):
    landmarks = Landmarks(["tip"], [[1, 2, 3]])
    model = LowRankGP(TRIANGLE, TRIANGLE.vertices, np.full((3, 3, 1), 2, np.float32), landmarks)
    write_model(tmp_path / "model.json", model)
    write_landmarks(tmp_path / "points.json", landmarks)
    found, points = describe(tmp_path / "model.json"), describe(tmp_path / "points.json")
    assert (found["kind"], found["rank"], found["total_variance"]) == ("model", 1, 36)
    assert points["kind"] == "landmarks"
    assert points["landmarks"] == found["landmarks"] == [{"id": "tip", "coordinates": [1, 2, 3]}]


def test_a_detector_is_described_by_what_it_finds():
    found = describe(FORESTS)
    assert (found["kind"], found["ibug"], found["cover"]) == (
        "detector",
        True,
        ["hair", "occluder"],
    )
    assert {"36", "45"} < set(found["ids"])


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    (tmp_path / "notes.docx").write_text("text")
    with pytest.raises(InputError, match=r"notes\.docx: .*\.h5.*\.ply.*\.fcsv"):
        describe(tmp_path / "notes.docx")


# How a file is encoded, and figures that only restate a value that is compared.
NOT_REPORTED = {
    *("format", "sha256", "dataset_type", "cells_dtype", "catalog", "header_coordinate_system"),
    *("basis_orthonormal", "column_norm_range", "first_point_lps", "first_point_zero_based_xy"),
    "mean_distance_to_nearest_vertex_of_SCP1.ply",
}


def assert_agrees(found, expected, where):
    for key in expected.keys() - NOT_REPORTED:
        value, wanted = found[key], expected[key]
        if isinstance(wanted, dict):
            assert_agrees(value, wanted, f"{where} {key}")
        elif isinstance(wanted, list | float):
            np.testing.assert_allclose(value, wanted, 1e-5, 1e-12, err_msg=f"{where} {key}")
        elif key.endswith("_id") and wanted is None:
            assert value.isdecimal(), f"{where} {key}"
        else:
            assert value == wanted, f"{where} {key}"


def landmark_facts(landmarks):
    first, last = landmarks[0], landmarks[-1]
    return {
        **dict.fromkeys(("count", "declared_count", "visible", "active"), len(landmarks)),
        "dim": len(first["coordinates"]),
        "first_id": first["id"],
        "last_id": last["id"],
        "first_point": first["coordinates"],
        "last_point": last["coordinates"],
        "with_uncertainty": sum("uncertainty" in each for each in landmarks),
    }


def facts_of_landmarks(path, found):
    points = landmark_facts(found["landmarks"])
    landmarks = read_landmarks(path, found["specimen"])
    stated = landmarks.covariances.any(axis=(1, 2)).argmax()
    covariance = {"id": landmarks.ids[stated], "matrix": landmarks.covariances[stated]}
    specimen = found | {"id": found["specimen"], "landmarks_unscaled": points}
    return found | points | {"first_specimen": specimen, "first_covariance": covariance}


def facts_of_mesh(path, found):
    return found | {
        "points": read_mesh(path).vertices,
        "first_point": found["first_vertex"],
        "last_point": found["last_vertex"],
        "space_tag": found["coordinate_system"],
        "vertices_merged_by_first_appearance": found["vertices"],
        "cell_kind": next(iter(found["cell_kinds"])).upper(),
        "polygons": found["cells"],
        "first_polygon_zero_based": found["first_cell"],
    }


def facts_of_model(path, found, part="shape"):
    model = read_model(path, part)
    singular = np.linalg.svd(model.basis.reshape(-1, model.rank).astype(float), compute_uv=False)
    parts = {
        name: facts_of_model(path, each, name) for name, each in found.get("parts", {}).items()
    }
    return found | {
        "expression": None,
        **parts,
        "vertices_per_cell": len(found["first_cell"]),
        "first_reference_point": found["first_vertex"],
        "first_variance": found["variances"][0],
        "last_variance": found["variances"][-1],
        "variances_sorted": found["variances"] == sorted(found["variances"], reverse=True),
        "numerical_rank": (singular > 1e-6 * singular[0]).sum(),
        "first_value_for_all_coefficients_one": model.mean[0] + model.basis[0].sum(1, float),
        "landmarks": found["landmarks"] and landmark_facts(found["landmarks"]),
    }


def facts_of_render_parameters(path, found):
    scene, point = read_render_parameters(path), np.array([10.0, 20.0, 30.0])
    stages = {"world": scene.to_world, "eye": scene.to_eye, "pixel": scene.to_pixels}
    return found | {
        **found["camera"],
        "principal_point_ndc": found["camera"]["principal_point"],
        "sh_in_current_order": found["spherical_harmonics"],
        "model_point_10_20_30": {name: stage(point) for name, stage in stages.items()},
    }


def test_every_real_sample_gives_its_expected_values(shared):
    facts = {
        "landmarks": facts_of_landmarks,
        "mesh": facts_of_mesh,
        "model": facts_of_model,
        "render_parameters": facts_of_render_parameters,
    }
    samples = json.loads((shared / "samples" / "expected.json").read_text())
    del samples["_about"]
    for name, expected in samples.items():
        path = shared / "samples" / name
        found = json.loads(json.dumps(describe(path), allow_nan=False))
        assert_agrees(facts[found["kind"]](path, found), expected, name)
