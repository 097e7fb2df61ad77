import contextlib
import io
import os
import resource
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from fairface_tf.errors import InputError
from fairface_tf.faces import images
from fairface_tf.faces.photo_files import find_images
from tests.making import face

CLEAN = Image.fromarray(face(0)).resize((96, 128))
GREY = CLEAN.convert("L")


def difference(path, expected):
    return np.abs(images.decode(path).astype(int) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("name", "image", "options", "expected", "tolerance"),
    [
        ("grey.png", GREY, {}, GREY, 0),
        ("grey alpha.png", GREY.convert("LA"), {}, GREY, 0),
        ("16 bit.png", Image.fromarray(np.asarray(GREY).astype("uint16") * 257), {}, GREY, 0),
        ("16 bit.tif", Image.fromarray(np.asarray(GREY).astype("uint16") * 257), {}, GREY, 0),
        ("palette.png", CLEAN.quantize(), {}, CLEAN, 4),
        ("alpha.png", CLEAN.convert("RGBA"), {}, CLEAN, 0),
        ("alpha.webp", CLEAN.convert("RGBA"), {"lossless": True}, CLEAN, 0),
        ("cmyk.jpg", CLEAN.convert("CMYK"), {"quality": 95}, CLEAN, 3),
        ("progressive.JPG", CLEAN, {"progressive": True, "quality": 95}, CLEAN, 3),
        ("really a png.jpg", CLEAN, {"format": "PNG"}, CLEAN, 0),
        ("phone.HEIC", CLEAN, {"quality": 95}, CLEAN, 3),
        ("Zoë à l'été.bmp", CLEAN, {}, CLEAN, 0),
    ],
)
def test_ordinary_files_give_the_clean_picture(tmp_path, name, image, options, expected, tolerance):
    image.save(tmp_path / name, **options)
    assert list(find_images(tmp_path)) == [tmp_path / name]
    assert difference(tmp_path / name, expected) <= tolerance


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, "FLIP_LEFT_RIGHT"),
        (3, "ROTATE_180"),
        (4, "FLIP_TOP_BOTTOM"),
        (5, "TRANSPOSE"),
        (6, "ROTATE_90"),
        (7, "TRANSVERSE"),
        (8, "ROTATE_270"),
    ],
)
def test_exif_rotation_is_undone_once(tmp_path, orientation, stored, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path, options = tmp_path / f"a.{suffix}", {} if suffix == "tif" else {"quality": 95}
    CLEAN.transpose(Image.Transpose[stored]).save(path, exif=exif.tobytes(), **options)
    assert difference(path, CLEAN) < 3


def exif_block(*entries, count=None):
    """Each entry is a tag, a type, a count and four bytes."""
    listed = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, count or len(entries)) + listed + bytes(4)


TURNED = (274, 3, 1, b"\6")


@pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # As outside tests.
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("exif", "angle"),
    [
        pytest.param(exif_block(TURNED, (282, 2, 3, b"72")), 90, id="resolution as text"),
        pytest.param(exif_block(TURNED, (34665, 4, 1, b"\xff" * 4)), 90, id="stray pointer"),
        pytest.param(exif_block(TURNED, count=9), 0, id="cut short, so no tag is read"),
        pytest.param(exif_block((274, 2, 2, b"6")), 90, id="orientation as text"),
        pytest.param(exif_block((274, 3, 2, b"\6\0\6")), 90, id="orientation twice"),
        pytest.param(exif_block((274, 3, 1, b"\x63")), 0, id="no such orientation"),
        pytest.param(b"Exif\0\0nonsense", 0, id="no tags at all"),
    ],
)
def test_broken_exif_still_gives_the_upright_photo(tmp_path, suffix, exif, angle):
    CLEAN.rotate(angle, expand=True).save(tmp_path / f"a.{suffix}", exif=exif, quality=95)
    assert difference(tmp_path / f"a.{suffix}", CLEAN) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "HEIF"])
def test_a_damaged_file_gives_pixels_or_a_reason(kind):
    whole, rng = io.BytesIO(), np.random.default_rng(0)
    CLEAN.save(whole, kind, exif=exif_block(TURNED))
    for _ in range(40):
        damaged = np.frombuffer(whole.getvalue(), np.uint8).copy()
        damaged[rng.integers(0, 400, 3)] = rng.integers(0, 256, 3)
        with contextlib.suppress(InputError):
            assert images.decode(damaged.tobytes()).shape[2] == 3


def test_what_lies_under_transparent_pixels_does_not_show(tmp_path):
    Image.new("RGBA", (4, 4), (200, 10, 10, 0)).save(tmp_path / "a.png")
    assert (images.decode(tmp_path / "a.png") == 255).all()


def test_hidden_files_and_mac_folders_are_passed_over(tmp_path):
    for name in ("a/1.png", "a/._1.png", "__MACOSX/a/1.png", ".thumbs/1.png", "a/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        CLEAN.save(tmp_path / name, "PNG")
    assert list(find_images(tmp_path)) == [tmp_path / "a/1.png"]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_a_cut_file_is_never_taken_for_a_whole_one(kind):
    whole = io.BytesIO()
    CLEAN.save(whole, kind)
    for share in (0.01, 0.3, 0.9):
        with pytest.raises(InputError, match=r"truncated|not an image"):
            images.decode(whole.getvalue()[: int(share * whole.tell())])


def test_limits_are_enforced_without_reading_the_pixels(tmp_path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    for side in (12_000, 60_000):
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
        (tmp_path / f"{side}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with (tmp_path / "long.png").open("wb") as file:
        file.truncate(2 * 10**9)
    code = (
        "import pathlib, sys\nfrom fairface_tf.faces import images\n"
        "from fairface_tf.faces.photo_files import find_images\n"
        "for path in find_images(pathlib.Path(sys.argv[1])):\n"
        "    try: images.decode(path)\n"
        "    except ValueError as error: print(error)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread reserves memory.
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.splitlines() == [
        "over the limit of 120 megapixels",
        "over the limit of 120 megapixels",
        "over the limit of 200 MB",
    ]
