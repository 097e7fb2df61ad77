import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_sample_images

from fairface_tf.faces import geometry, images
from fairface_tf.faces.turning import upright_view


@pytest.fixture(scope="module")
def portraits(benchmark_data):
    files = sorted((benchmark_data("genki4k") / "files").iterdir())
    return [images.decode(file) for file in files[::80]]


def group_photo(portraits, side):
    photo = np.full((3 * side, 5 * side, 3), 120, np.uint8)
    for n, portrait in enumerate(portraits):
        top, left = n % 3 * side, n * side
        photo[top : top + side, left : left + side] = cv2.resize(portrait, (side, side))
    return photo


def faceless_pictures():
    rng = np.random.default_rng(0)
    yield from (np.full((200, 200, 3), level, np.uint8) for level in (0, 255))
    for scene in load_sample_images().images:
        yield scene
        yield from (scene[y : y + 200, x : x + 200] for y in (0, 200) for x in (0, 200, 400))
    for grain in (4, 8, 16, 50, 200):
        yield cv2.resize(rng.integers(0, 256, (grain, grain, 3), np.uint8), (200, 200))
    for size in (12, 30, 80):
        page, font = Image.new("RGB", (300, 200), "white"), ImageFont.load_default(size)
        ImageDraw.Draw(page).text((5, 5), "Good food, 80 books\n" * 12, "black", font)
        yield np.asarray(page)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_turned_photos_give_the_crops_of_upright_ones(cropper, portraits, turns):
    same = [
        np.array_equal(cropper.subject(np.rot90(each, turns)).pixels, cropper.subject(each).pixels)
        for each in portraits
    ]
    assert np.mean(same) >= 0.98


def test_upright_photos_stay_so_and_are_seldom_searched(cropper, benchmark_data, monkeypatch):
    files = sorted((benchmark_data("fairface") / "val").iterdir())[:200]
    find, searches = cropper.detector.find, []
    monkeypatch.setattr(cropper.detector, "find", lambda *args: searches.append(1) or find(*args))
    assert not any(upright_view(images.decode(file), cropper.detector).turns for file in files)
    assert len(searches) < 1.2 * len(files)


@pytest.mark.parametrize(("side", "turns"), [(150, 1), (150, 2), (150, 3), (400, 2)])
def test_a_turned_group_photo_gives_every_face_and_its_box(cropper, portraits, side, turns):
    photo = group_photo(portraits[:5], side)
    upright, turned = cropper.everyone(photo), cropper.everyone(np.rot90(photo, turns))
    assert len(turned) == 5
    for found, expected in zip(turned, upright, strict=True):
        assert np.array_equal(found.pixels, expected.pixels)
        assert np.array_equal(found.box, geometry.turn_box(expected.box, photo.shape, turns))
    chosen = cropper.subject(np.rot90(photo, turns), turned[-1].box.astype(float))
    assert np.array_equal(chosen.pixels, upright[-1].pixels)


def test_one_face_upside_down_does_not_turn_a_group_photo(cropper, portraits):
    photo = group_photo(portraits[:5], 150)
    photo[150:450, 225:525] = cv2.resize(np.rot90(portraits[6], 2), (300, 300))
    assert upright_view(photo, cropper.detector).turns == 0


def test_tight_crops_are_found_any_way_up(cropper, portraits):
    for portrait in portraits[:5]:
        x, y, width, height = cropper.subject(portrait).box
        tight = portrait[y : y + height, x : x + width]
        (upright,) = cropper.everyone(tight)
        for turns in (1, 2, 3):
            (found,) = cropper.everyone(np.rot90(tight, turns))
            assert np.array_equal(found.pixels, upright.pixels)


def test_no_turn_finds_a_face_where_there_is_none(cropper):
    assert not any(cropper.everyone(picture) for picture in faceless_pictures())
