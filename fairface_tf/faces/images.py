"""The one decoder for photos: whatever the file's mode or rotation, upright 8-bit RGB comes out."""

import warnings
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from pillow_heif import register_heif_opener

from fairface_tf.errors import InputError

MAX_PIXELS = 120_000_000
MAX_BYTES = 200_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF", "HEIF")
# What undoes each EXIF orientation.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

register_heif_opener()

# Pillow warns from 89 megapixels; MAX_PIXELS is the limit that holds here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# It also warns of each fault in a photo's tags, without naming the file.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


def file_problem(path: Path) -> str:
    """Why the file is not worth opening, or an empty string."""
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        return "no permission" if isinstance(error, PermissionError) else "missing file"
    if not path.is_file():
        return "not a file"
    if size > MAX_BYTES:
        return f"over the limit of {MAX_BYTES // 10**6} MB"
    return "" if size else "empty file"


def decode(file: Path | bytes) -> np.ndarray:
    """The photo as (height, width, 3) uint8. The message of its InputError is the reason alone."""
    if isinstance(file, Path) and (problem := file_problem(file)):
        raise InputError(problem)
    too_large = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        with Image.open(
            file if isinstance(file, Path) else BytesIO(file), formats=_FORMATS
        ) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # Loading applies a TIFF's or HEIC's own rotation, and clears the tag.
            image.load()
            return upright_rgb(image)
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"not an image in a known format ({', '.join(_FORMATS)})") from error
    except PermissionError as error:
        raise InputError("no permission") from error
    except MemoryError:
        raise  # No fault of the file's, so it must not be recorded as one.
    except Exception as error:  # What decoders raise on damaged files shares no narrower base.
        raise InputError("truncated or damaged image") from error


def upright_rgb(image: Image.Image) -> np.ndarray:
    return np.asarray(_to_rgb(_upright(image)))


def _upright(image: Image.Image) -> Image.Image:
    # ImageOps.exif_transpose also writes the tags back, and fails on any of the wrong type.
    try:
        method = _UPRIGHT[int(image.getexif()[ExifTags.Base.Orientation])]
    except Exception:  # No tag, or none that can be read: the pixels are still good.
        return image
    return image.transpose(method)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values to 255 and turns the picture white.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        # What lies under transparent pixels is arbitrary; a viewer shows white.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def resize(pixels: np.ndarray, size: int, grey: bool) -> np.ndarray:
    """A (size, size, 1 or 3) crop. The export's antialiased bilinear resize gives the same."""
    if pixels.shape == (size, size, 1 if grey else 3):
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image = image.convert("L" if grey else "RGB").resize((size, size), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(size, size, -1)
