import os
import shutil
import subprocess
import sys

import keras
import pandas as pd
import pytest
from PIL import Image

from fairface_tf import predict_photos
from fairface_tf.serving.export import export_model
from tests.making import save_face


def tiny_export(folder, aligned):
    keras.utils.set_random_seed(0)
    pixels = keras.Input((16, 16, 3))
    x = keras.layers.Conv2D(8, 3, activation="relu")(keras.layers.Rescaling(1 / 255)(pixels))
    x = keras.layers.Flatten()(keras.layers.Conv2D(8, 3)(x))
    model = keras.Model(pixels, keras.layers.Dense(2, activation="softmax")(x))
    manifest = {"classes": ["no", "yes"], "crop": {"size": 16, "grey": False, "aligned": aligned}}
    export_model(model, folder / "export", manifest, "", litert=False)
    return folder / "export"


@pytest.fixture(scope="module")
def for_crops(tmp_path_factory):
    return tiny_export(tmp_path_factory.mktemp("crops"), aligned=True)


@pytest.fixture(scope="module")
def for_photos(tmp_path_factory, benchmark_data):
    benchmark_data("models")
    return tiny_export(tmp_path_factory.mktemp("photos"), aligned=False)


@pytest.fixture
def black(tmp_path):
    Image.new("RGB", (200, 200)).save(tmp_path / "black.jpg")
    return tmp_path / "black.jpg"


def test_a_photo_without_a_face_gets_the_status_alone(for_photos, black, tmp_path, step):
    out, drawn = tmp_path / "p.csv", tmp_path / "drawn"
    assert step("predict", for_photos, black, "--out", out, "--annotated", drawn)[0] == 0
    (row,) = pd.read_csv(out).dropna(axis=1).to_dict("records")
    assert row == {"file": str(black), "status": "no face found"}
    assert not list(drawn.glob("*.jpg"))


def test_a_run_that_takes_crops_answers_for_any_image(for_crops, black):
    assert predict_photos(for_crops, black).notna().all(axis=None)


def test_a_turned_photo_gets_the_upright_answer(for_photos, benchmark_data, black, tmp_path):
    with Image.open(benchmark_data("genki4k") / "files/file0001.jpg") as photo:
        for angle in (0, 90, 180, 270):
            photo.rotate(angle, expand=True).save(tmp_path / f"{angle}.png")
    found = predict_photos(for_photos, tmp_path)
    assert found["status"].tolist() == ["ok"] * 4 + ["no face found"]
    assert found["p_yes"][:4].tolist() == pytest.approx([found["p_yes"][0]] * 4, abs=1e-6)


def test_with_no_usable_file_the_status_is_2_and_the_rows_say_why(for_crops, tmp_path, step):
    (tmp_path / "a.jpg").write_text("<html>")
    (tmp_path / "b.jpg").touch()
    status, printed = step("predict", for_crops, tmp_path, "--out", tmp_path / "p.csv")
    assert status == 2
    assert "a.jpg: not an image" in printed
    assert pd.read_csv(tmp_path / "p.csv")["status"].iloc[1] == "empty file"


def test_no_batch_takes_the_reference_kernels_of_an_avx2_cpu(for_crops, tmp_path):
    save_face(tmp_path / "0.png", 0)
    for copy in ("1.png", "2.png"):
        shutil.copy(tmp_path / "0.png", tmp_path / copy)
    code = (
        "import sys\nfrom fairface_tf import predict_photos\n"
        "for photos, size in (('/0.png', 32), ('', 1), ('', 2)):\n"
        "    predict_photos(sys.argv[1], sys.argv[2] + photos, size)"
    )
    settings = {"TF_ENABLE_ONEDNN_OPTS": "1", "ONEDNN_MAX_CPU_ISA": "AVX2", "ONEDNN_VERBOSE": "1"}
    log = subprocess.check_output(
        [sys.executable, "-c", code, for_crops, tmp_path], env=os.environ | settings, text=True
    )
    kernels = [line.split(",")[6] for line in log.splitlines() if ",exec,cpu,convolution," in line]
    if "isa:Intel AVX2" not in log:
        pytest.skip("oneDNN does not run AVX2 convolutions here")
    assert kernels
    assert not [kernel for kernel in kernels if kernel.startswith("ref")]
