"""Finding shortcuts and repairing them, on synthetic traits."""

import numpy as np
import pytest

from fairface_tf.data.label import Label
from fairface_tf.debiasing import shortcuts
from fairface_tf.debiasing.repair import repair_of
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.traits import Trait, TraitTable

FACES = 1000


def trait(name, scores):
    return Trait(name, "described", scores / 50, f"people with {name}", f"people without {name}")


@pytest.fixture
def world():
    """Nineteen in twenty smiles come with a hat. `echo` only follows the smile's own evidence."""
    rng = np.random.default_rng(0)
    labels = np.arange(FACES) % 2
    hat = (labels == 1) == (np.arange(FACES) % 40 > 1)
    mouth = 2 * labels - 1 + rng.normal(0, 0.8, FACES)
    traits = [trait("echo", mouth + rng.normal(0, 0.3, FACES)), trait("hat", 2.0 * hat - 1)]
    traits += [trait(f"thing {n}", rng.normal(0, 1, FACES)) for n in range(20)]
    return Label("smile", ["no", "yes"], labels), traits, trait("mouth", mouth)


def test_a_shortcut_is_found_and_an_echo_of_the_label_is_not(world):
    label, traits, mouth = world
    present, own = shortcuts.presence(traits, FACES), shortcuts.standardised(mouth.scores)[:, None]
    assert shortcuts.select(present, own, label.one_hot(), np.arange(FACES)) == [1]
    assert shortcuts.select(present[:, 2:], own, label.one_hot(), np.arange(FACES)) == []


def test_a_shortcut_is_found_though_the_describer_never_misses_the_label(world):
    label, (_, *traits), _ = world
    present, own = shortcuts.presence(traits, FACES), 4.0 * label.codes[:, None] - 2
    assert shortcuts.select(present, own, label.one_hot(), np.arange(FACES)) == [0]


def test_a_shortcut_says_which_photos_to_collect(world):
    label, (_, hat, *_), _ = world
    found = shortcuts.in_words(hat, "smile", label.classes, label.one_hot(), np.arange(FACES))
    assert (
        found.to_collect() == 'collect about 130 more examples of "smile = no" on people with hat'
    )
    few = shortcuts.in_words(hat, "smile", label.classes, label.one_hot(), np.arange(FACES) // 200)
    assert few.people is None


def test_the_offsets_are_the_shortcuts_odds_and_the_teacher_ignores_it(world):
    label, (_, hat, *_), mouth = world
    embedding = np.stack([hat.scores, mouth.scores], axis=1)
    repair = repair_of(label, [hat], [mouth], embedding)
    odds = [np.diff(repair.packed(epochs)[hat.scores > 0, 2:4]).mean() for epochs in (1, 20)]
    assert odds == pytest.approx(np.log(19) * np.array([1, 1.3]), rel=0.05)
    defiant = (hat.scores > 0) != (label.codes == 1)
    assert (repair.teacher.argmax(axis=1) == label.codes)[defiant].mean() > 0.8
    assert repair.weights()[defiant].mean() > 8 * repair.weights()[~defiant].mean()


def proof(before, after, collect=()):
    hat, scarf = np.arange(FACES) < 200, np.arange(FACES) >= 800
    traits = [trait("hat", 2.0 * hat - 1), trait("scarf", 2.0 * scarf - 1)]
    draws = np.arange(FACES) % 20 / 20
    said = [draws >= np.select([hat, scarf], rates, 0.05) for rates in (before, after)]
    table, labels = TraitTable(traits, np.ones(FACES, bool)), np.ones(FACES, bool)
    return FairnessReport(
        labels, said[1], traits=table, unrepaired=said[0], collect=collect
    ).to_dict()


def test_a_repair_is_proved_on_the_blind_spots_that_it_had():
    result = proof(before=(0.6, 0.05), after=(0.1, 0.05))
    (spot,) = result["repair"]["blind_spots"]
    assert (spot["trait"], spot["n"], spot["before"], spot["after"]) == ("hat", 200, 0.6, 0.1)
    assert spot["interval"][0] < -0.5 < spot["interval"][1] < -0.35
    assert result["repair"]["overall"]["change"] == pytest.approx(-0.1)
    assert "on people with hat from 60% to 10%" in result["summary"][2]


def test_a_repair_that_harms_someone_says_that_first():
    result = proof(before=(0.6, 0.05), after=(0.05, 0.5))
    assert [spot["trait"] for spot in result["repair"]["new_blind_spots"]] == ["scarf"]
    assert result["summary"][2].startswith("The repair made a blind spot")


def test_a_repair_that_cannot_be_shown_asks_for_photos():
    result = proof(before=(0.6, 0.05), after=(0.6, 0.05), collect=["collect about 90 more"])
    assert result["summary"][2] == "These faces do not prove the repair: collect about 90 more."
