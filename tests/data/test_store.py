import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fairface_tf.data import store
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.tabular.tables import read_table
from tests.making import face, face_table, faces_of, save_face

ALIGNED = ["data.aligned=true", "data.size=24"]


def test_no_row_vanishes_and_losses_are_counted_by_group(tmp_path, step):
    path = face_table(tmp_path, 16)
    (tmp_path / "img/0.png").unlink()
    (tmp_path / "img/1.png").write_bytes(b"")
    (tmp_path / "img/2.png").write_bytes((tmp_path / "img/2.png").read_bytes()[:500])
    (tmp_path / "img/4.png").write_text("not a picture")
    table = pd.read_csv(path, dtype=str)
    table.loc[3, "label"], table.loc[5, "file"] = "", ""
    table.to_csv(path, index=False)

    status, printed = step("prepare", path, *ALIGNED, "--out", tmp_path / "out")
    rejected = read_table(tmp_path / "out/rejected.csv")
    assert status == 0
    assert "img/0.png: missing file" in printed
    assert list(rejected.columns) == ["file", "reason"]
    assert [reason[:12] for reason in rejected["reason"]] == [
        *["missing file", "empty file", "truncated or", "no label", "not an image", "no file name"]
    ]
    assert len(read_table(tmp_path / "out/table.csv")) == 10
    losses = faces_of(path).losses.set_index(["column", "value"])
    assert losses.loc["kind", "rejected"].to_dict() == {"(missing)": 1, "amber": 1, "slate": 4}


def test_nothing_usable_is_said_plainly(tmp_path, step):
    path = face_table(tmp_path, 4)
    shutil.rmtree(tmp_path / "img")
    status, printed = step("prepare", path, *ALIGNED, "--out", tmp_path / "out")
    assert (status, printed) == (
        2,
        "error: No face is usable: missing file (4). The first is 'img/0.png'.\n",
    )


def test_the_cache_follows_content_and_settings(tmp_path, monkeypatch):
    path = face_table(tmp_path, 4)
    first = faces_of(path)
    assert faces_of(path, size=32).store.crops.shape == (4, 32, 32, 3)
    with monkeypatch.context() as patch:
        patch.setattr(store, "_entry", None)
        path.write_text(path.read_text().replace("0.png,0", "0.png,1"))
        relabelled = faces_of(path)
    assert relabelled.store.key == first.store.key
    assert relabelled.key != first.key
    save_face(tmp_path / "img/0.png", 99)
    assert not np.array_equal(faces_of(path).store.crops[0], first.store.crops[0])


def test_copies_are_found_when_saved_again_or_resized(tmp_path):
    original = Image.fromarray(face(0)).resize((192, 192))
    (tmp_path / "a").mkdir()
    original.save(tmp_path / "a/0.png")
    original.save(tmp_path / "a/1.jpg", quality=70)
    original.resize((120, 120)).save(tmp_path / "a/2.png")
    # The same person, light and pose; only the mouth differs.
    Image.fromarray(face(0, smiling=False)).resize((192, 192)).save(tmp_path / "a/3.png")
    assert pd.factorize(faces_of(tmp_path).store.copies)[0].tolist() == [0, 0, 0, 1]


def test_a_prepared_store_is_a_source(table, tmp_path, step):
    assert step("prepare", table, *ALIGNED, "--out", tmp_path)[0] == 0
    original, stored = faces_of(table), faces_of(tmp_path)
    assert np.array_equal(original.store.crops, stored.store.crops)
    assert original.rows.equals(stored.rows)
    assert original.groups.equals(stored.groups)
    manifest = tmp_path / "store.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="format version 2"):
        faces_of(tmp_path)


@pytest.mark.parametrize("number", ["-1", "4", "0.5", ""])
def test_a_row_that_points_at_no_crop_is_refused(number, tmp_path, step):
    out = tmp_path / "out"
    assert step("prepare", face_table(tmp_path, 4), *ALIGNED, "--out", out)[0] == 0
    rows = read_table(out / "table.csv")
    rows.loc[rows.index[0], "crop"] = number
    rows.to_csv(out / "table.csv", index=False)
    with pytest.raises(InputError, match=f"no crop '{number}'"):
        faces_of(out)


def test_prepare_leaves_a_users_own_table_alone(table, tmp_path, step):
    (tmp_path / "table.csv").write_text("mine")
    assert step("prepare", table, *ALIGNED, "--out", tmp_path)[0] == 2
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_two_processes_can_fill_one_cache(tmp_path):
    path = face_table(tmp_path, 60)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        first, second = pool.map(faces_of, [path, path])
    assert np.array_equal(first.store.crops, second.store.crops)
    assert np.array_equal(first.store.crops, faces_of(path).store.crops)
    assert first.store.crops[:].any(axis=(1, 2, 3)).all()


def opened(sources, boxes=None):
    boxes = np.full((len(sources), 4), np.nan) if boxes is None else np.array(boxes, float)
    return store.open_store(list(sources), boxes, CropSettings(24, aligned=True))


@pytest.fixture
def cropped(tmp_path, monkeypatch):
    """An empty cache, and a list that gains an item for each image that is cropped."""
    monkeypatch.setenv("FAIRFACE_TF_CACHE", str(tmp_path / "cache"))
    items, entry = [], store._entry
    monkeypatch.setattr(store, "_entry", lambda *given: items.append(1) or entry(*given))
    return items


def test_only_new_and_changed_photos_are_cropped(tmp_path, cropped):
    photos = [save_face(tmp_path / f"{n}.png", n) for n in range(30)]
    first = opened(photos[:20])
    whole = opened(photos)
    assert len(cropped) == 30
    assert np.array_equal(whole.crops[:20], first.crops)
    fewer = opened(photos[::-3])
    assert len(cropped) == 30
    assert np.array_equal(fewer.crops, whole.crops[::-3])
    assert np.array_equal(fewer.keys, whole.keys[::-3])
    save_face(photos[4], 99)
    assert np.flatnonzero(opened(photos).keys != whole.keys).tolist() == [4]
    assert len(cropped) == 31


def test_a_crops_key_covers_its_box_and_the_code_but_the_stores_key_is_as_released(monkeypatch):
    pixels = [np.arange(48 * 48 * 3).reshape(48, 48, 3).astype(np.uint8)] * 2
    boxes = [[np.nan] * 4, [2, 2, 30, 30]]
    before = opened(pixels, boxes)
    monkeypatch.setattr(store, "CROP_VERSION", -1)
    after = opened(pixels, boxes)
    assert len({*before.keys, *after.keys}) == 4
    assert before.key == after.key == "05fbb87d8d369157cfa6ae2af13997bc"


@pytest.mark.parametrize("readings_before", [0, 1])
def test_a_passing_failure_is_not_kept(readings_before, tmp_path, monkeypatch, cropped):
    photo, read = save_face(tmp_path / "0.png", 0), Path.read_bytes
    readings = iter(range(readings_before))

    def refuse(path):
        if next(readings, None) is None:
            raise PermissionError
        return read(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", refuse)
        if readings_before:
            with pytest.raises(PermissionError):
                opened([photo])
        else:
            assert opened([photo]).problems.tolist() == ["no permission"]
    assert opened([photo]).problems.tolist() == [""]
