"""Photographs, upright as a viewer shows them."""

import io
import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Real
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from gpjax_mm.errors import InputError
from gpjax_mm.io.atomic import write_bytes
from gpjax_mm.io.files import reading

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".ppm", ".pgm")
MAX_PIXELS = 160_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
_FULL_FRAME_DIAGONAL = math.hypot(36, 24)
_TOO_LARGE = f"the picture has more than {MAX_PIXELS:,} pixels; reduce it"


@dataclass(frozen=True)
class Photo:
    """Rows of RGB, as 8-bit integers or as floats from 0 to 1.

    `opacity` is 8-bit, and `focal` is the focal length in pixels, where it is known.
    """

    pixels: Real[np.ndarray, "height width 3"]
    opacity: Real[np.ndarray, "height width"] | None = None
    focal: float | None = None

    def __post_init__(self) -> None:
        shape, kind = self.pixels.shape, self.pixels.dtype
        if len(shape) != 3 or shape[2] != 3 or not (kind == np.uint8 or kind.kind == "f"):
            raise InputError(f"a photograph is (height, width, 3) of uint8 or float: {kind}{shape}")
        if kind.kind == "f" and not (self.pixels.min() > -1 and self.pixels.max() < 2):
            raise InputError("the colours of a photograph of floats must lie from 0 to 1")

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


def read_image(path: str | Path) -> Photo:
    """The first frame, turned as its EXIF orientation says."""
    with reading(path, "picture") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        try:
            with Image.open(file, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise InputError(_TOO_LARGE)
                ImageOps.exif_transpose(image, in_place=True)
                return Photo(*_channels(image), _focal(image))
        except Image.DecompressionBombError as error:
            raise InputError(_TOO_LARGE) from error
        except UnidentifiedImageError as error:
            raise InputError(
                f"not a picture in one of the formats {', '.join(_FORMATS)}"
            ) from error
        except SyntaxError as error:  # Pillow's word for a broken chunk.
            raise InputError(f"the picture is damaged: {error}") from error


def _channels(image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255.
        grey = np.asarray(image, np.float32)
        # Cameras put 10, 12 or 14 bits into 16.
        grey = grey.clip(0) / (2 ** math.ceil(math.log2(max(float(grey.max()), 1))))
        return np.broadcast_to(grey[..., None], (*grey.shape, 3)), None
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), None
    pixels = np.asarray(image.convert("RGBA"))
    return pixels[..., :3], pixels[..., 3]


def _focal(image: Image.Image) -> float | None:
    tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    millimetres = tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    recorded = {tags.get(ExifTags.Base.ExifImageWidth), tags.get(ExifTags.Base.ExifImageHeight)}
    # A picture of another size than its camera recorded may have been cropped.
    if isinstance(millimetres, int) and millimetres > 0 and recorded == set(image.size):
        return millimetres * math.hypot(*image.size) / _FULL_FRAME_DIAGONAL
    return None


def read_mask(path: str | Path) -> Real[np.ndarray, "height width"]:
    """A picture's brightness from 0 to 1."""
    pixels = read_image(path).pixels
    return pixels.mean(axis=2, dtype=np.float32) / (255 if pixels.dtype == np.uint8 else 1)


def as_bytes(pixels: Real[np.ndarray, "*shape"]) -> Real[np.ndarray, "*shape"]:
    """8-bit values, from floats between 0 and 1."""
    pixels = np.asarray(pixels)
    return pixels if pixels.dtype == np.uint8 else np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)


def encode_image(pixels: Real[np.ndarray, "height width *channels"], suffix: str = ".png") -> bytes:
    stream, kind = io.BytesIO(), Image.registered_extensions().get(suffix.lower())
    if kind not in _FORMATS:
        raise InputError(f"the name of a picture must end in one of {', '.join(IMAGE_SUFFIXES)}")
    Image.fromarray(as_bytes(pixels)).save(stream, kind, compress_level=1, quality=90)
    return stream.getvalue()


def write_image(path: str | Path, pixels: Real[np.ndarray, "height width *channels"]) -> None:
    """Grey, RGB or RGBA, in the format that the suffix names."""
    write_bytes(path, encode_image(pixels, Path(path).suffix))
