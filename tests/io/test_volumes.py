import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.volume import Volume
from gpjax_mm.geometry.warp import Warp
from gpjax_mm.io import volumes
from gpjax_mm.workflows.describe import describe
from tests.geometry.test_volume import OBLIQUE

VALUES = np.random.default_rng(0).integers(0, 200, (9, 8, 7)).astype(np.int16)


def save(path, values=VALUES, affine=OBLIQUE, dtype=None, units="mm", endianness="<"):
    header = nibabel.Nifti1Header(endianness=endianness)
    image = nibabel.Nifti1Image(values, affine, header, dtype=dtype or values.dtype)
    image.header.set_xyzt_units(units)
    image.to_filename(path)
    return path


@pytest.mark.parametrize(
    "saving",
    [
        {"values": VALUES[..., None]},
        {"values": VALUES.astype(float), "dtype": np.int16},
        {"endianness": ">"},
        {"affine": np.diag([1e-3, 1e-3, 1e-3, 1]) @ OBLIQUE, "units": "meter"},
    ],
    ids=["trailing axis", "scaled integers", "big-endian", "metres"],
)
def test_files_as_they_are_saved_give_the_clean_volume(tmp_path, saving):
    path = save(tmp_path / "a.nii.gz", **saving)
    volume = volumes.read_volume(path)
    np.testing.assert_allclose(volume.values, VALUES, atol=0.01)
    np.testing.assert_allclose(volume.affine, OBLIQUE, atol=1e-4)
    np.testing.assert_array_equal(volumes.read_labels(path).values, VALUES)


def test_bad_files_are_refused_with_their_cause(tmp_path):
    whole = save(tmp_path / "whole.nii").read_bytes()
    huge = bytearray(whole)
    huge[42:48] = np.full(3, 30_000, "<i2").tobytes()
    contents = {"cut.nii.gz": gzip.compress(whole)[:-200], "huge.nii": huge, "text.nii": b"a" * 999}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    save(tmp_path / "series.nii", np.stack([VALUES] * 3, axis=3))
    save(tmp_path / "smooth.nii", VALUES / 3)
    save(tmp_path / "complex.nii", VALUES.astype(np.complex64))
    causes = {
        "cut.nii.gz": "cut off|not a valid",
        "huge.nii": "the limit is",
        "text.nii": "not a valid NIfTI",
        "series.nii": "time series",
        "smooth.nii": "whole numbers",
        "complex.nii": "plain numbers",
        "absent.nii": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*({cause})"):
            volumes.read_labels(tmp_path / name)
    with pytest.raises(InputError, match="not a displacement field"):
        volumes.read_warp(tmp_path / "series.nii")


def test_itk_reads_our_warps_and_we_read_its(tmp_path):
    moving = Volume(VALUES.astype(np.float32), OBLIQUE * [-1, 1, 1, 1])
    grid = moving.grid.recut(10, margin=0.1)
    warp = Warp(grid, np.random.default_rng(1).normal(0, 1, (3, *grid.shape)).astype(np.float32))
    volumes.write_volume(tmp_path / "moving.nii.gz", moving)
    volumes.write_warp(tmp_path / "warp.nii.gz", warp)
    image = sitk.ReadImage(tmp_path / "moving.nii.gz")
    field = sitk.ReadImage(tmp_path / "warp.nii.gz", sitk.sitkVectorFloat64)
    transform = sitk.DisplacementFieldTransform(sitk.Image(field))
    for ours, theirs in (("linear", sitk.sitkLinear), ("nearest", sitk.sitkNearestNeighbor)):
        expected = sitk.GetArrayFromImage(sitk.Resample(image, field, transform, theirs)).T
        np.testing.assert_allclose(warp.resample(moving, ours).values, expected, atol=0.01)
    sitk.WriteImage(field, tmp_path / "itk.nii")
    np.testing.assert_allclose(
        volumes.read_warp(tmp_path / "itk.nii").displacement, warp.displacement
    )
    assert describe(tmp_path / "itk.nii")["kind"] == "displacement"


def test_info_gives_the_grid_and_its_doubts(tmp_path):
    image = nibabel.Nifti1Image(VALUES, np.diag([-1, 2, 3, 1]))
    image.set_qform(np.eye(4), code=1)
    image.to_filename(tmp_path / "a.nii.gz")
    facts = describe(tmp_path / "a.nii.gz")
    assert (facts["kind"], facts["shape"], facts["axes"]) == ("volume", [9, 8, 7], "LAS")
    assert facts["spacing"] == [1, 2, 3] and "disagree" in facts["notes"][0]


def test_info_gives_a_pictures_size(tmp_path):
    from gpjax_mm.io.images import write_image

    write_image(tmp_path / "a.png", np.zeros((4, 6, 3)))
    assert describe(tmp_path / "a.png") == {"kind": "image", "width": 6, "height": 4, "focal": None}
