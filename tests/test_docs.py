import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / file).exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.MULTILINE)
            plain = [re.sub(r"[^\w -]", "", each.lower()) for each in headings]
            assert anchor in [each.replace(" ", "-") for each in plain]


def example(page, number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[number], names
    )
    return names


def test_the_dbvae_example(tmp_path, monkeypatch):
    names = example("dbvae.md", 0, tmp_path, monkeypatch)
    assert names["probabilities"].sum(axis=1) == pytest.approx([1] * 64, abs=1e-5)


def test_the_twofold_example(tmp_path, monkeypatch):
    import keras

    from fairface_tf.models.precision import leaves

    names = example("python.md", 0, tmp_path, monkeypatch)
    loss, images = names["history"].history["loss"], names["data"].test.images[:8]
    assert loss[1] < loss[0]
    assert not names["diversity"].trainable_weights
    loaded = keras.models.load_model("smile.keras")
    assert loaded.predict_on_batch(images) == pytest.approx(names["model"].predict_on_batch(images))
    layers = {layer.name for layer in leaves(loaded) if layer.weights}
    assert "race_features" in layers
    assert not layers & {"race", "gender"}


def test_the_balancing_example(tmp_path, monkeypatch):
    names = example("python.md", 1, tmp_path, monkeypatch)
    held, model = names["held"], names["model"]
    right = model.predict_on_batch(held.images).argmax(axis=1) == held.labels
    expected = right[held.groups["kind"] == "slate"].mean()
    assert names["history"].history["val_accuracy/kind=slate"][-1] == pytest.approx(expected)
    events = b"".join(file.read_bytes() for file in tmp_path.glob("logs/validation/*"))
    assert b"epoch_accuracy/kind=slate" in events


def test_the_resampling_example(tmp_path, monkeypatch):
    names = example("python.md", 2, tmp_path, monkeypatch)
    train, weights = names["train"], names["resampler"].weights
    smiling_slate = (train.groups["kind"] == "slate") & (train.labels == 1)
    assert weights[smiling_slate].mean() > 3 * weights.mean()


def test_the_backbone_and_method_examples(tmp_path, monkeypatch):
    import numpy as np

    import fairface_tf as ff
    from fairface_tf.debiasing import methods
    from fairface_tf.debiasing.evidence import Evidence
    from fairface_tf.models import backbones

    monkeypatch.setattr(backbones, "BACKBONES", dict(backbones.BACKBONES))
    monkeypatch.setattr(methods, "METHODS", dict(methods.METHODS))
    for number in (0, 1):
        example("architecture.md", number, tmp_path, monkeypatch)
    images = np.zeros((2, 40, 40, 3), np.uint8)
    model = ff.AttributeClassifier.from_images(images, 3, backbone="patches")
    assert model.predict_on_batch(images).shape == (2, 3)
    faces = Evidence.of(np.eye(2)[[0, 0, 0, 0, 1]])
    assert methods.find_method("square_root").weights(faces).draws.tolist() == [0.5] * 4 + [1]


def test_the_report_example(tmp_path, monkeypatch):
    assert "site = south" in example("python.md", 3, tmp_path, monkeypatch)["report"].finding()
    assert (tmp_path / "report/report.html").is_file()
