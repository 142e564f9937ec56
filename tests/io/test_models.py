import json

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.meshes import write_mesh
from gpjax_mm.io.models import is_model_file, read_model, write_model
from gpjax_mm.models.low_rank import LowRankGP


def random_model(seed=0, offset=0.0, dim=3, rank=4, triangles=((0, 1, 2), (2, 3, 4))):
    rng = np.random.default_rng(seed)
    reference = Mesh(offset + rng.normal(size=(5, 3)), np.reshape(triangles, (-1, 3)), "RAS")
    basis = rng.normal(size=(5, dim, rank)).astype(np.float32)
    basis[..., 1:2] = 0
    landmarks = Landmarks(["côté", "b"], reference.vertices[:2], space="RAS")
    return LowRankGP(reference, offset + rng.normal(size=(5, dim)), basis, landmarks, 0.1)


MODEL = random_model()


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "model.h5", MODEL)
    return tmp_path / "model.h5"


def assert_same(found, model):
    np.testing.assert_array_equal(found.reference.vertices, model.reference.vertices)
    np.testing.assert_array_equal(found.reference.triangles, model.reference.triangles)
    np.testing.assert_array_equal(found.mean, model.mean)
    np.testing.assert_allclose(found.basis, model.basis, rtol=3e-7)
    np.testing.assert_array_equal(found.landmarks.points, model.landmarks.points)
    assert found.basis.dtype == np.float32
    assert (found.landmarks.ids, found.landmarks.space) == (model.landmarks.ids, "RAS")
    assert (found.noise_variance, found.reference.space) == (model.noise_variance, "RAS")


def replace(file, name, value):
    del file[name]
    file[name] = value


@pytest.mark.parametrize("name", ["a.h5", "a.h5.json"])
@settings(max_examples=10)
@given(
    st.builds(
        random_model,
        seed=st.integers(0, 99),
        offset=st.sampled_from([0, 1e6]),
        dim=st.sampled_from([3, 1]),
        rank=st.sampled_from([0, 1, 20]),
        triangles=st.sampled_from([[[0, 1, 2], [2, 3, 4], [4, 1, 0]], []]),
    )
)
def test_saving_then_loading_returns_the_model(scratch, name, model):
    write_model(scratch / name, model)
    assert_same(read_model(scratch / name), model)


def test_the_file_has_the_types_that_scalismo_and_statismo_insist_on(path):
    layout = {
        "model/mean": ((15,), "float32"),
        "model/pcaBasis": ((15, 4), "float32"),
        "model/pcaVariance": ((4,), "float32"),
        "model/noiseVariance": ((1,), "float32"),
        "modelinfo/scores": ((1, 1), "float32"),
        "representer/points": ((3, 5), "float32"),
        "representer/cells": ((3, 2), "int32"),
        "version/majorVersion": ((), "int32"),
        "version/minorVersion": ((), "int32"),
    }
    with h5py.File(path) as file:
        assert {name: (file[name].shape, file[name].dtype.name) for name in layout} == layout
        assert file["representer"].attrs["datasetType"] == b"POLYGON_MESH"
        for name in ("modelinfo/build-time", "metadata/landmarks/json"):
            assert file[name].shape == ()
            assert file[name].id.get_type().get_strpad() == h5py.h5t.STR_NULLTERM
        scaled = file["model/pcaBasis"][()] * np.sqrt(file["model/pcaVariance"][()])
        np.testing.assert_allclose(scaled, MODEL.basis.reshape(15, 4), rtol=1e-6)
        np.testing.assert_allclose(file["model/mean"], MODEL.mean.ravel(), rtol=1e-6)
        np.testing.assert_allclose(file["representer/points"], MODEL.reference.vertices.T, 1e-6)


def test_json_is_found_by_content_and_holds_only_types_that_scalismo_reads(tmp_path):
    write_model(tmp_path / "a.json", MODEL)
    document = json.loads((tmp_path / "a.json").read_text())
    for dataset in document["datasets"].values():
        assert isinstance(dataset["value"], str) or dataset["type"]["base"].endswith("32LE")
    assert is_model_file(tmp_path / "a.json")
    assert not is_model_file(tmp_path / "missing.json")
    assert_same(read_model((tmp_path / "a.json").rename(tmp_path / "a.h5")), MODEL)


def test_version_0_8_has_a_scaled_basis_and_an_embedded_vtk_reference(path):
    write_mesh(path.with_suffix(".vtk"), MODEL.reference)
    with h5py.File(path, "r+") as file:
        for name in ("version", "gpjax_mm", "representer"):
            del file[name]
        file["representer/reference"] = np.fromfile(path.with_suffix(".vtk"), np.int8)
        file["representer"].attrs["name"] = "vtkPolyDataRepresenter"
        file["model/pcaBasis"][...] = MODEL.basis.reshape(15, 4)
    found = read_model(path)
    np.testing.assert_array_equal(found.basis, MODEL.basis)
    np.testing.assert_allclose(found.reference.vertices, MODEL.reference.vertices, rtol=1e-6)


def test_each_part_of_a_face_model_is_read_with_the_shared_landmarks(path, refused):
    with h5py.File(path, "r+") as file:
        for part in ("shape", "color"):
            for name in ("model", "version"):
                file.copy(name, f"{part}/{name}")
            mesh = file.create_group(f"{part}/representer/reference-mesh")
            mesh["vertex-coordinates"] = MODEL.reference.vertices
            mesh["triangle-list"] = MODEL.reference.triangles.astype(np.uint32)
        del file["model"], file["metadata"]
        file["color/model/pcaVariance"][...] *= 4
        file["metadata/landmarks/text"] = [b"nose 1 1 2 3\n"]
    shape, color = read_model(path), read_model(path, "color")
    np.testing.assert_allclose(color.basis, 2 * shape.basis)
    np.testing.assert_array_equal(color.reference.triangles, MODEL.reference.triangles)
    assert shape.landmarks.ids == color.landmarks.ids == ("nose",)
    with refused(path, "no part 'expression', only color, shape"):
        read_model(path, "expression")


@pytest.mark.parametrize(
    ("cells", "triangles"),
    [([[0, 1, 2, 3], [1, 2, 3, 4]], 6), ([[0, 1, 2, 3]], 2), ([[0, 1], [1, 2]], 0)],
    ids=["tetrahedra", "quadrilateral", "lines"],
)
def test_other_cells_become_the_triangles_of_their_surface(path, cells, triangles):
    with h5py.File(path, "r+") as file:
        replace(file, "representer/cells", np.transpose(cells))
    assert read_model(path).reference.triangles.shape == (triangles, 3)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("gpjax_mm/formatVersion", 2, "upgrade gpjax-mm"),
        ("version/minorVersion", 7, "version 0.7"),
        ("model/mean", np.zeros(14), "sizes do not agree"),
        ("model/pcaBasis", np.full((15, 4), np.nan), "NaN"),
        ("model/pcaVariance", [1.0, 1, -1, 1], "negative"),
        ("representer/cells", [[0], [1], [5]], "out of range"),
        ("metadata/landmarks/json", "[1]", "metadata/landmarks: not landmarks"),
        ("model/mean", h5py.ExternalLink("other.h5", "/model/mean"), "link to another file"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(path, refused, name, value, cause):
    with h5py.File(path, "r+") as file:
        replace(file, name, value)
    with refused(path, cause):
        read_model(path)


@pytest.mark.parametrize(
    ("storage", "cause"),
    [
        ("external", "stored in another file"),
        ("virtual", "stored in another file"),
        ("huge", "GB of memory"),
        ("unwritten", "never written"),
    ],
)
def test_storage_is_checked_before_anything_is_loaded(path, refused, storage, cause):
    other = str(path.with_name("other"))
    with h5py.File(path, "r+") as file:
        del file["model/mean"]
        if storage == "virtual":
            layout = h5py.VirtualLayout((15,), "f4")
            layout[:] = h5py.VirtualSource(other, "mean", (15,))
            file.create_virtual_dataset("model/mean", layout)
        else:
            external = [(other, 0, 60)] if storage == "external" else None
            size = 10**14 if storage == "huge" else 15
            file.create_dataset("model/mean", (size,), "f4", external=external)
    with refused(path, cause):
        read_model(path)


def test_a_cut_off_or_foreign_file_is_refused(path, refused):
    contents = {path.read_bytes()[:3000]: "truncated", b"text": "not a model", b"{}": "not a model"}
    for content, cause in contents.items():
        path.write_bytes(content)
        with refused(path, cause):
            read_model(path)


def test_a_real_basis_that_is_not_orthonormal_keeps_its_covariance(shared, tmp_path):
    source = shared / "data" / "femur_gpmm" / "femur_gp_model_50-components.h5"
    with h5py.File(source) as file:
        rows, variances = file["model/pcaBasis"][:30], file["model/pcaVariance"][()]
    write_model(tmp_path / "a.h5", read_model(source))
    basis = read_model(tmp_path / "a.h5").basis[:10].reshape(30, -1)
    np.testing.assert_allclose(basis @ basis.T, rows * variances @ rows.T, atol=1e-3)
