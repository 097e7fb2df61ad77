from io import BytesIO

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.copies import CHANGES, changed
from fairface_tf.data import copies, neighbours, synthetic
from fairface_tf.data.store import open_store
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.faces.images import decode
from tests.making import face


def photo(seed, side=192):
    """Coloured noise with a photo's balance of coarse and fine detail."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(0, 20, (n, n, 3)), (side, side), interpolation=cv2.INTER_CUBIC)
        for n in (4, 8, 16, 32)
    ]
    return (120 + sum(layers)).clip(0, 255).astype(np.uint8)


def numbers(photos, boxes=None, aligned=True):
    boxes = np.full((len(photos), 4), np.nan) if boxes is None else np.array(boxes, float)
    found = open_store(list(photos), boxes, CropSettings(8, aligned=aligned)).copies
    return pd.factorize(found)[0].tolist()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("side", [48, 192])
def test_a_changed_copy_is_found_among_other_photos(change, side):
    photos, rng = [photo(seed, side) for seed in range(20)], np.random.default_rng(0)
    found = numbers([*photos, *(changed(each, change, rng) for each in photos[:4])])
    assert found == [*range(20), *range(4)]


def test_a_copy_in_a_shifted_frame_is_found():
    assert numbers([photo(0)[:176, :176], photo(1), photo(0)[12:188, 8:184]]) == [0, 1, 0]


def test_many_copies_of_each_photo_are_all_found():
    rng = np.random.default_rng(0)
    photos = [changed(photo(seed), "three of these", rng) for seed in range(3) for _ in range(30)]
    assert numbers(photos) == np.repeat(range(3), 30).tolist()


def test_audit_lists_each_kind_of_copy_as_a_leak(tmp_path, step):
    rng = np.random.default_rng(0)
    for n, change in enumerate(CHANGES):
        for split, pixels in {"train": photo(n), "test": changed(photo(n), change, rng)}.items():
            folder = tmp_path / "photos" / split / "ab"[n % 2]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / f"{n}.jpg")
    out = tmp_path / "out"
    assert step("audit", tmp_path / "photos", "data.aligned=true", "--out", out)[0] == 0
    assert len(pd.read_csv(out / "leaks.csv")) == len(CHANGES)


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_drawn_faces_are_not_copies_of_each_other_but_may_have_copies(form):
    def saved(pixels):
        Image.fromarray(pixels).save(file := BytesIO(), form)
        return file.getvalue()

    faces = [saved(each) for each in synthetic.make("smile")[1][:500]]
    assert numbers([*faces, decode(faces[7])[:, ::-1]]) == [*range(500), 7]


def test_another_expression_in_the_same_light_is_no_copy():
    assert numbers([face(n // 2, smiling=n % 2) for n in range(20)]) == list(range(20))


def test_faces_cut_from_one_photo_are_judged_by_their_boxes():
    group, left, right = np.hstack([photo(0), photo(1)]), [0, 0, 192, 192], [192, 0, 192, 192]
    assert numbers([group, group, group[:, ::-1]], [left, right, left]) == [0, 1, 1]


def test_blank_images_match_only_their_equals_and_unreadable_ones_nothing():
    blanks = [np.full((side, side, 3), grey, np.uint8) for side, grey in [(9, 0), (60, 0), (9, 99)]]
    assert numbers([*blanks, b"one", b"other", photo(0)]) == [0, 0, 1, 2, 3, 4]
    assert numbers([b"alone"]) == [0]


def test_different_people_before_a_fixed_camera_are_not_copies(benchmark_data):
    scenes = []
    for file in sorted(benchmark_data("genki4k/files").glob("*.jpg"))[:12]:
        scenes.append(photo(0, 480))
        scenes[-1][60:170, 300:410] = cv2.resize(decode(file), (110, 110))
    rng = np.random.default_rng(0)
    found = numbers([*scenes, changed(scenes[3], "mirrored", rng)], aligned=False)
    assert found == [*range(12), 3]


def test_only_new_images_are_described_and_only_new_pairs_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRFACE_TF_CACHE", str(tmp_path))
    photos = [photo(n // 2)[:, :: 1 if n % 2 else -1] for n in range(42)]
    numbers(photos[:40])
    described, describe = [], copies.descriptors
    checked, check = [], copies.likeness
    monkeypatch.setattr(copies, "descriptors", lambda x, n: described.extend(x) or describe(x, n))
    monkeypatch.setattr(copies, "likeness", lambda a, b: checked.extend(a) or check(a, b))
    assert numbers(photos) == [n // 2 for n in range(42)]
    assert len(described) == 2 * len(copies.DESCRIPTORS)
    assert 0 < len(checked) < 10
    monkeypatch.setattr(copies, "nearest", None)
    assert numbers(photos[::-1]) == [n // 2 for n in range(42)]


def test_the_search_finds_near_vectors_without_comparing_all():
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(4000, 1, 64)), (2, 1, 1)) + rng.normal(0, 0.2, (8000, 1, 64))
    vectors *= neighbours.LENGTH / np.linalg.norm(vectors, axis=2, keepdims=True)
    rows, cosines = neighbours.nearest(vectors.clip(-127, 127).astype(np.int8), 3)
    assert (rows[:4000, 0] == np.arange(4000, 8000)).mean() > 0.99
    assert 0.9 < np.median(cosines[:, 0]) < 1
