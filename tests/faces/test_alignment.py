import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.landmarks import eye_errors
from fairface_tf.errors import InputError
from fairface_tf.faces import geometry, images
from fairface_tf.faces.alignment import Cropper, CropSettings
from fairface_tf.faces.eyes import refine_eyes
from tests.making import faces_of


@pytest.fixture(scope="module")
def portraits(benchmark_data):
    folder = benchmark_data("genki4k") / "files"
    return [Image.fromarray(images.decode(folder / f"file000{n}.jpg")) for n in (1, 2, 3, 4)]


def likeness(first, second):
    return np.corrcoef(first.pixels.ravel(), second.pixels.ravel())[0, 1]


def test_a_similarity_is_recovered_exactly():
    points = geometry.template(40, (50, 60))
    matrix = np.array([[1.2, -0.5, 3], [0.5, 1.2, -7]])
    moved = geometry.apply(matrix, points)
    assert geometry.similarity(points, moved) == pytest.approx(matrix)
    assert geometry.undo(matrix, moved) == pytest.approx(points)


@pytest.mark.parametrize("turns", range(-1, 4))
def test_a_box_turns_with_its_photo(turns):
    photo = np.zeros((20, 30))
    photo[2:7, 10:21] = 1
    x, y, width, height = geometry.turn_box(np.array([10, 2, 11, 5]), photo.shape, turns)
    assert np.rot90(photo, turns)[y : y + height, x : x + width].sum() == width * height == 55


@pytest.mark.parametrize("turns", range(4))
def test_the_box_of_a_face_that_the_edge_cuts_stays_inside(cropper, portraits, turns):
    photo = np.asarray(portraits[0])
    x, y, width, height = cropper.subject(photo).box
    cut = photo[y + height // 8 :, : x + width * 7 // 8]
    assert cropper.detector.find(cut)[0].box[1] < 0
    cut = np.rot90(cut, turns)
    (found,) = cropper.everyone(cut)
    assert (found.box >= 0).all()
    assert (found.box[:2] + found.box[2:] <= cut.shape[1::-1]).all()


def test_eyes_land_near_mtfls(cropper, benchmark_data):
    benchmark_data("mtfl")
    assert (eye_errors(step=3)["refined"].mean(axis=1) <= 0.1).mean() >= 0.95


def test_alignment_takes_out_most_of_a_tilt(cropper, portraits):
    def roll(portrait):
        photo = np.asarray(portrait)
        face = cropper.detector.find(photo)[0]
        landmarks = refine_eyes(photo, cropper.detector.close_up(photo, face).landmarks)
        matrix = geometry.similarity(landmarks, CropSettings().landmarks)
        return np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0]))

    turns = [roll(portrait.rotate(20, Image.BICUBIC)) - roll(portrait) for portrait in portraits]
    # YuNet's landmarks lean towards upright, so some of a strong tilt stays in the crop.
    assert all(10 < turn < 25 for turn in turns)


def test_a_phone_photo_with_one_large_face(cropper, portraits, tmp_path):
    photo = Image.new("RGB", (4000, 6000), "grey")
    photo.paste(portraits[0].resize((4000, 4000 * portraits[0].height // portraits[0].width)))
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif)
    (found,) = cropper.everyone(images.decode(tmp_path / "a.jpg"))
    assert likeness(found, cropper.subject(np.asarray(portraits[0]))) > 0.9


def test_a_phone_photo_with_several_small_faces(cropper, portraits):
    photo = Image.new("RGB", (6000, 4000), "grey")
    for n, portrait in enumerate(portraits):
        photo.paste(
            portrait.resize((2 * portrait.width, 2 * portrait.height)), (1400 * n + 300, 900 * n)
        )
    found = sorted(cropper.everyone(np.asarray(photo)), key=lambda crop: crop.box[0])
    assert len(found) == 4
    for crop, portrait in zip(found, portraits, strict=True):
        assert likeness(crop, cropper.subject(np.asarray(portrait))) > 0.85
    chosen = cropper.subject(np.asarray(photo), np.array([300.0, 0, 360, 380]))
    assert np.array_equal(chosen.pixels, found[0].pixels)


def test_misses_fall_back_and_are_counted_by_group(cropper, portraits, tmp_path):
    portraits[0].save(tmp_path / "face.png")
    Image.linear_gradient("L").save(tmp_path / "wall.png")
    box = {"box_x": [None, None, 0], "box_y": [None, None, 0], "box_width": 9, "box_height": 9}
    rows = {"file": ["face.png", "wall.png", "wall.png"], "label": 1, "site": list("abb"), **box}
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", index=False)
    faces = faces_of(tmp_path / "t.csv", aligned=False, groups=["site"])
    assert faces.rows["found"].tolist() == ["detected", "whole_image", "given_box"]
    assert faces.store.crops[1].max() > 240 > 20 > faces.store.crops[2].max()
    assert faces.losses.set_index("column").loc["site", "no face found"].tolist() == [0, 2]


def test_a_missing_detector_says_where_to_get_it(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError

    monkeypatch.setenv("FAIRFACE_TF_DATA", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"opencv/face_detection_yunet.*data\.aligned=true"):
        Cropper(CropSettings())


def test_a_model_of_ready_crops_gets_photos_framed_like_them(benchmark_data, portraits):
    benchmark_data("models")
    framing = {"side": 48, "landmarks": geometry.template(0.37, (0.5, 0.58)).tolist()}
    framed = Cropper(CropSettings(96, grey=True, aligned=True), framing)
    scene = Image.new("RGB", (600, 300))
    for place, portrait in enumerate(portraits[:2]):
        scene.paste(portrait, (40 + 300 * place, 50))
    first, second = framed.everyone(np.asarray(scene))
    assert (first.pixels.shape, {first.box[0] < 300, second.box[0] < 300}) == (
        (96, 96, 1),
        {True, False},
    )
    # An image of the set's own size is a crop already, and is taken as training took it.
    crop = np.asarray(portraits[0].resize((48, 48)))
    (same,) = framed.everyone(crop)
    assert (same.found, same.pixels.tolist()) == ("aligned", images.resize(crop, 96, True).tolist())
