"""The real describer. These skip unless its files are in the hub's cache."""

import numpy as np
import pytest

import fairface_tf as ff
from fairface_tf.data.readers import read_source
from fairface_tf.traits import describer


@pytest.fixture(scope="module", autouse=True)
def _files():
    try:
        describer.files()
    except ff.InputError as error:
        pytest.skip(str(error))


def test_a_phrase_becomes_tokens_or_a_clear_error():
    first, second = describer.tokenise(["a photo of", "A photo, of!"]).tolist()
    assert first == second == [262, 266, 1304, 267] + [1] * 60
    with pytest.raises(ff.InputError, match="too long"):
        describer.tokenise(["very " * 64])


def test_errors_on_glasses_are_named_and_a_second_look_is_cached(benchmark_data, monkeypatch):
    benchmark_data("models")
    listing = read_source(str(benchmark_data("mtfl")), None, "image")
    rows = listing.rows.assign(file=listing.root / listing.rows["file"].str.replace("\\", "/"))
    rows = rows.drop_duplicates("identity").query("smile == 'yes'").groupby("glasses").head(60)
    said = np.where((rows["glasses"] == "yes") & (np.arange(len(rows)) % 4 > 0), "no", "yes")

    def spots():
        return ff.find_blind_spots(rows["file"], rows["smile"], said, label="smile").blind_spots()

    first = spots()
    assert "on faces that look like people wearing glasses" in first["description"][0]
    monkeypatch.setattr(describer, "face_embedder", None)
    monkeypatch.setattr("fairface_tf.models.siglip_towers.text_tower", None)
    assert spots().equals(first)
