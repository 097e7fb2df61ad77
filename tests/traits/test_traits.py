import re

import cv2
import numpy as np
import pytest

from fairface_tf.data.label import Label
from fairface_tf.data.store import open_store
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.faces.images import decode
from fairface_tf.traits.describer import PORTRAIT
from fairface_tf.traits.looking import TraitOptions, look_at
from fairface_tf.traits.measured import measured_traits
from fairface_tf.traits.vocabulary import named_by, typed_terms, vocabulary
from tests import making


def store_of(photos, settings):
    return open_store(photos, np.full((len(photos), 4), np.nan), settings)


def measured(photos, settings):
    traits = measured_traits(store_of(photos, settings), np.arange(len(photos)))
    return {trait.name: trait.scores for trait in traits}


def test_the_vocabulary_is_of_visible_things():
    terms = vocabulary()
    assert len({term.name for term in terms}) == len(terms) >= 60
    barred = (
        "muslim|jew|christ|hindu|sikh|hijab|sick|disab|obese|gay|sexy|attract|ugly|pretty|crimin"
    )
    assert not re.search(barred, str(terms), re.IGNORECASE)
    assert {term.family for term in terms if term.private} == {"gender", "race"}


@pytest.mark.parametrize(
    ("names", "own"),
    [
        (["Smiling", "yes", "no"], {"expression"}),
        (["label", "NoMask", "mask"], {"covering"}),
        (["Heavy_Makeup"], {"make-up"}),
        (["wears make-up"], {"make-up"}),
        (["Black_Hair"], {"hair colour", "hairstyle"}),
        (["young"], {"age", "grey hair", "bald"}),
        (["y", "0", "1"], set()),
    ],
)
def test_a_label_names_its_own_traits(names, own):
    assert named_by(names) == own


def test_a_typed_phrase_is_read_as_one_about_a_person():
    terms = typed_terms(["freckles", " wearing  a {tie}", "a flash photo", "Asian women"])
    assert [(term.phrase, term.private) for term in terms] == [
        ("a person with freckles", False),
        ("a person wearing a {tie}", False),
        ("a flash photo", False),
        ("a person with Asian women", True),
    ]
    assert terms[1].high.format(share="5%").endswith('most like "wearing a {tie}"')


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (TraitOptions("siglip", [" "]), "has no words"),
        (TraitOptions("siglip", ["?!"]), "has no words"),
        (TraitOptions(None, ["a tie"]), "needs the describer"),
        (TraitOptions(None, ignore=["glases"]), "Did you mean 'glasses'"),
        (TraitOptions("clip"), "siglip or none"),
        (TraitOptions(sample=0), "100 faces or more"),
    ],
)
def test_a_mistake_shows_before_any_download(options, message):
    with pytest.raises(InputError, match=message):
        options.check()


def test_each_change_to_a_picture_moves_its_own_measure_alone():
    face = making.face(0)
    grey = np.repeat(face.mean(axis=2, keepdims=True), 3, axis=2).astype(np.uint8)
    pictures = [face, cv2.GaussianBlur(face, (0, 0), 1.5), face // 2, grey]
    scores = measured(pictures, CropSettings(48, aligned=True))
    blur, light, colour = (scores[name] for name in ("blur", "light", "colour"))
    assert (blur.argmax(), light.argmin(), colour.argmin()) == (1, 2, 3)
    assert (blur[2], colour[2]) == pytest.approx((blur[0], colour[0]), rel=0.1)
    assert "pose" not in scores


def test_pose_and_size_come_from_the_photo(benchmark_data):
    benchmark_data("models")
    folder = benchmark_data("genki4k")
    yaw = np.loadtxt(folder / "labels.txt")[:400, 1]
    chosen = yaw.argmin(), np.abs(yaw).argmin(), yaw.argmax()
    photos = [decode(folder / f"files/file{n + 1:04d}.jpg") for n in chosen]
    scores = measured([*photos, cv2.resize(photos[1], None, fx=2, fy=2)], PORTRAIT)
    assert scores["pose"][:3].argmin() == 1
    assert scores["pose to one side"][0] * scores["pose to one side"][2] < 0
    assert scores["face size"][3] == pytest.approx(2 * scores["face size"][1], rel=0.1)


def test_a_sample_holds_all_of_a_rare_class_and_says_that_it_is_one():
    store = store_of([making.face(n) for n in range(4)], CropSettings(24, aligned=True))
    classes = (np.arange(1000) < 30).astype(int)
    looks = look_at(store, np.arange(1000) % 4, TraitOptions(sample=200), classes)
    assert (looks.seen.sum(), looks.seen[:30].sum()) == (200, 30)
    assert 60 < looks.seen[515:].sum() < 110
    table = looks.table_for(Label("blurry", ["no", "yes"], classes))
    assert "200 of the 1,000 faces" in table.notes[0]
    assert table.left_out == ["blur"]
