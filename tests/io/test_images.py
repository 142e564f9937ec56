import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from gpjax_mm.errors import InputError
from gpjax_mm.io.images import read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = PIXELS[..., :1].repeat(3, axis=2)
PALETTE = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
PALETTE.putpalette(PIXELS.tobytes())
STORED_AS = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.swapaxes(0, 1),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PIXELS, -1),
}


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_a_picture_comes_as_a_viewer_shows_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED_AS[orientation]).save(tmp_path / f"a.{suffix}", exif=exif)
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}").pixels, PIXELS)


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", Image.fromarray(GREY[..., 0]), GREY),
        ("palette.png", PALETTE, PIXELS),
        ("alpha.png", Image.fromarray(PIXELS).convert("RGBA"), PIXELS),
        ("cmyk.tif", Image.fromarray(PIXELS).convert("CMYK"), PIXELS),
        ("16.png", Image.fromarray(GREY[..., 0] * np.uint16(257)), GREY),
        ("12_in_16.tif", Image.fromarray(GREY[..., 0] * np.uint16(16)), GREY),
        ("float.tif", Image.fromarray(GREY[..., 0] / np.float32(255)), GREY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_mode_gives_the_same_colours(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    pixels = read_image(tmp_path / name).pixels
    np.testing.assert_allclose(pixels * (1 if pixels.dtype == np.uint8 else 255), expected, atol=1)


def test_transparency_is_kept(tmp_path):
    Image.fromarray(np.dstack([PIXELS, GREY[..., 0]])).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png").opacity, GREY[..., 0])


@pytest.mark.parametrize(("width", "focal"), [(8, 50 * 10 / np.hypot(36, 24)), (9, None)])
def test_the_focal_length_counts_only_for_an_uncropped_picture(tmp_path, width, focal):
    exif, tags = Image.Exif(), ExifTags.Base
    exif[ExifTags.IFD.Exif] = {
        tags.FocalLengthIn35mmFilm: 50,
        tags.ExifImageWidth: width,
        tags.ExifImageHeight: 6,
    }
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").focal == pytest.approx(focal)


def claiming(data, side):
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-60], "truncated"),
        (lambda data: b"not a picture", "not a picture"),
        (lambda data: claiming(data, 13_000), "more than 160,000,000 pixels"),
        (lambda data: claiming(data, 100_000), "more than 160,000,000 pixels"),
    ],
)
def test_a_bad_file_is_named(tmp_path, change, cause):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=rf"a\.png: .*{cause}"):
        read_image(path)
