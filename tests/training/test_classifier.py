import keras
import numpy as np
import pandas as pd
import pytest

from fairface_tf.data.feed import Feed
from fairface_tf.data.splits import Split
from fairface_tf.debiasing import class_prior
from fairface_tf.debiasing.methods import find_method
from fairface_tf.errors import InputError
from fairface_tf.models import features as feature_cache
from fairface_tf.models.backbones import FeatureLayer
from fairface_tf.models.backbones.loaded import by_name, load_backbone
from fairface_tf.models.features import frozen_features
from fairface_tf.models.heads import attribute_head
from fairface_tf.models.layer_choice import best_features
from fairface_tf.models.precision import bfloat16_is_fast
from fairface_tf.recipes import make_recipe
from fairface_tf.training import attribute, collecting, diversity
from fairface_tf.training.fitting import fit
from fairface_tf.training.options import Job, Optimisation
from fairface_tf.workflows.sources import make_splits, open_diversity_faces, open_faces
from tests import making

POOLED = FeatureLayer("avgpool")
NOBODY = np.zeros(0, int)


def train(settings, changes=None, twofold=None):
    recipe = make_recipe(settings, changes)
    faces = open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    return making.trained(recipe, faces, split, twofold).learner, faces, split


@pytest.fixture
def feeds(monkeypatch):
    """Skips the fitting, and keeps what each fit would have been fed."""
    seen = []
    monkeypatch.setattr(attribute, "fit", lambda model, feed, *rest: seen.append(feed))
    return seen


@pytest.fixture
def computed(monkeypatch):
    """How many faces each pass of a frozen backbone took."""
    counts, batches = [], feature_cache.batches

    def counted(model, inputs, rows, doing, *rest):
        counts.extend([len(rows)] if doing == "Computing features" else [])
        return batches(model, inputs, rows, doing, *rest)

    monkeypatch.setattr(feature_cache, "batches", counted)
    return counts


def weights_by_layer(model):
    return {w.path: np.array(w) for w in model.weights}


def moved(before, model):
    after = weights_by_layer(model)
    return {path.split("/")[-2] for path in before if not np.array_equal(before[path], after[path])}


@pytest.fixture(scope="module")
def twofold(table, backbone_file):
    recipe = make_recipe(making.settings(table, backbone_file, twofold=True))
    return making.trained_diversity(recipe).classifier


@pytest.mark.parametrize(
    ("fine_tune", "expected"), [(0, set()), (1, {"top"}), ("all", {"top", "bottom"})]
)
def test_frozen_weights_do_not_move(table, backbone_file, twofold, fine_tune, expected):
    original = weights_by_layer(keras.models.load_model(backbone_file))
    heads = weights_by_layer(twofold.heads)
    settings = making.settings(table, backbone_file, twofold=True)
    changes = {"backbone.fine_tune": fine_tune, "train.epochs": 1}
    classifier, faces, split = train(settings, changes, twofold)
    assert moved(original, classifier.backbone.network) == expected
    assert moved(original, twofold.backbone.network) == moved(heads, twofold.heads) == set()
    whole = classifier.model.plain().predict_on_batch(faces.store.crops[split.test])
    assert whole == pytest.approx(classifier.probabilities(split.test), abs=1e-4)


@pytest.mark.parametrize(
    ("features", "inputs"),
    [("S", {"face"}), ("S+R", {"face", "race"}), ("S+G", {"face", "gender"})],
)
def test_the_head_takes_the_features_asked_for(table, backbone_file, twofold, features, inputs):
    settings = making.settings(table, backbone_file, twofold=True)
    changes = {"head.features": features, "head.widths": [4], "train.epochs": 1}
    assert set(train(settings, changes, twofold)[0].model.head.input) == inputs


def test_frozen_features_are_computed_once(table, backbone_file, computed):
    settings = making.settings(table, backbone_file)
    first, faces, split = train(settings)
    computed.clear()
    probabilities = train(settings)[0].probabilities(split.test)
    assert computed == []
    assert np.array_equal(probabilities, first.probabilities(split.test))
    assert (probabilities.argmax(axis=1) == faces.labels[split.test]).mean() > 0.7


def test_added_faces_cost_only_their_own_features(backbone_file, computed, monkeypatch):
    backbone = load_backbone(make_recipe(making.settings("", backbone_file)).backbone.resolved())
    crops = np.random.default_rng(7).integers(0, 256, (40, 24, 24, 3), np.uint8)
    before, after = (
        frozen_features(backbone, [POOLED], crops, rows)[str(POOLED)]
        for rows in (np.arange(30), np.arange(40)[::-1])
    )
    assert computed == [30, 10]
    assert np.array_equal(after[:][::-1][:30], before)
    monkeypatch.setattr(feature_cache, "FEATURE_VERSION", -1)
    frozen_features(backbone, [POOLED], crops, np.arange(40))
    assert computed == [30, 10, 40]


def test_bfloat16_features_are_close_and_never_stand_in_for_scored_ones(table, backbone_file):
    if not bfloat16_is_fast():
        pytest.skip("this CPU has no bfloat16")
    recipe = make_recipe(making.settings(table, backbone_file))
    backbone, crops = load_backbone(recipe.backbone.resolved()), open_faces(recipe).store.crops
    rows, name = np.arange(8), str(POOLED)
    exact = backbone.extractor(by_name([POOLED]), crops.shape[1:]).predict_on_batch(crops[rows])[
        name
    ]
    rough, scored = (
        frozen_features(backbone, [POOLED], crops, rows, to_train_on=to_train_on)[name][:]
        for to_train_on in (True, False)
    )
    assert np.array_equal(scored, exact)
    assert 0 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 0.02


def test_offline_copies_are_varied_training_faces_and_batches_hold_every_cell(table, monkeypatch):
    recipe, feeds = make_recipe(making.settings(table, twofold=True)), []
    faces = open_diversity_faces(recipe)
    (split,) = make_splits(recipe, faces)
    sources, augment = [], diversity.augment
    monkeypatch.setattr(diversity, "augment", lambda c, rng: sources.extend(c) or augment(c, rng))
    monkeypatch.setattr(diversity, "fit", lambda model, feed, *rest: feeds.append(feed))
    cells = making.trained_diversity(recipe).cells
    assert (cells["per epoch"] < cells["faces"]).any()
    assert (cells["per epoch"] > cells["faces"]).any()

    (feed,) = feeds
    originals = {crop.tobytes() for crop in faces.store.crops[split.train]}
    copies = feed.arrays[0][len(split.train) + np.arange(cells["copies"].sum())]
    assert {crop.tobytes() for crop in sources} <= originals
    assert len({crop.tobytes() for crop in copies} - originals) == len(sources) > 0
    for step in range(feed.steps):
        targets = feed.batch(step)[1]
        assert len(set(2 * targets["race"].argmax(1) + targets["gender"].argmax(1))) == 4


def test_the_layer_is_chosen_on_training_faces_alone(table, backbone_file, feeds, monkeypatch):
    rng = np.random.default_rng(0)
    targets = np.eye(2)[rng.integers(2, size=100)]
    telling, idle = rng.normal(size=(2, 100, 2))
    assert best_features({"idle": idle, "telling": telling + 3 * targets}, targets) == "telling"
    shown = []
    monkeypatch.setattr(
        "fairface_tf.models.building.best_features", lambda c, t: shown.append(t) or next(iter(c))
    )
    _, faces, split = train(making.settings(table, backbone_file))
    assert np.array_equal(shown[0].argmax(axis=1), faces.labels[split.train])


def test_auto_sees_each_face_through_a_warm_up_model_that_never_did(table, monkeypatch):
    fitted, looked, hidden = {}, [], collecting.Learner.hidden

    def note_fit(model, feed, *rest):
        fitted[model.head] = set(feed.rows.ravel())

    def note_hidden(learner, mirror):
        rows_of = hidden(learner, mirror).rows_of
        return collecting.Computed(lambda r: looked.append((learner.model.head, r)) or rows_of(r))

    monkeypatch.setattr(attribute, "fit", note_fit)
    monkeypatch.setattr(collecting.Learner, "hidden", note_hidden)
    _, faces, split = train(making.settings(table), {"debias.method": "auto"})
    assert {row for _, rows in looked for row in rows} == set(split.train)
    for head, rows in looked:
        assert not set(faces.units[rows]) & set(faces.units[list(fitted[head])])


@pytest.mark.parametrize(
    ("method", "share"), [("none", 0.2), ("class_weights", 0.5), ("balanced_batches", 0.5)]
)
def test_baselines_change_the_class_balance_at_equal_training(table, method, share, feeds):
    recipe = make_recipe(making.settings(table), {"debias.method": method, "train.batch_size": 20})
    faces = open_faces(recipe)
    rows = np.concatenate([np.flatnonzero(faces.labels == 0), np.flatnonzero(faces.labels)[:20]])
    making.trained(recipe, faces, Split(rows, NOBODY, NOBODY))
    (feed,) = feeds
    assert feed.rows.size == 100
    assert attribute.learned_shares(feed, faces.each_label[0])[1] == pytest.approx(share, abs=0.04)


def test_augment_rare_draws_rare_faces_more_and_augments_only_them(table, feeds, monkeypatch):
    module = type(find_method("augment_rare")).__module__
    monkeypatch.setattr(f"{module}.histogram_weights", lambda latents: np.arange(len(latents)))
    changes = {"debias.method": "augment_rare", "vae": {}, "train.augment": 0}
    recipe = make_recipe(making.settings(table), changes)
    faces = open_faces(recipe)
    making.trained(recipe, faces, Split(np.arange(160), NOBODY, NOBODY))
    _, feed = feeds  # The warm-up model's comes first.
    assert (feed.rows >= 120).mean() == pytest.approx(0.4, abs=0.06)
    changed = (feed.batch(0)[0] != faces.store.crops[feed.rows[0]]).any(axis=(1, 2, 3))
    assert changed.tolist() == (feed.rows[0] >= 120).tolist()


def test_a_linear_head_learns_how_rare_a_class_is():
    rng = np.random.default_rng(0)
    labels = (rng.random(1500) < 0.1).astype(int)
    # Features that move together, as a backbone's do.
    causes = rng.normal(size=(1500, 8)) + np.outer(labels, [1.5] + [0] * 7)
    features = {"face": (causes @ rng.normal(size=(8, 2000))).astype("float32")}
    head = attribute_head(features, 2, quick_bias=True)
    feed = Feed((features, np.eye(2, dtype="float32")[labels]), lambda r: r.permutation(1500), 64)
    defaults = make_recipe({"data": {"source": ""}}).train.model_dump()
    fit(head, feed, NOBODY, Optimisation(**defaults), Job())
    assert head.predict_on_batch(features)[:, 1].mean() == pytest.approx(0.1, abs=0.03)


def test_prior_correction_is_chosen_within_its_budget():
    # (1 + b / 0.1) / (1 + b / 0.9) passes 0.55 : 0.45 at b = 1 / 38.9, and 0.8 : 0.2 at b = 0.54.
    probabilities = np.array([[0.99, 0.01]] * 85 + [[0.8, 0.2]] * 12 + [[0.55, 0.45]] * 3)
    labels = np.array([0] * 95 + [1] * 5)
    assert class_prior.choose_bonus(
        probabilities, labels, np.array([0.9, 0.1]), 0.02
    ) == pytest.approx(1 / 38.9, rel=0.1)
    assert class_prior.choose_bonus(
        probabilities, labels, np.array([0.9, 0.1]), 0.1
    ) == pytest.approx(0.54, rel=0.1)


def test_tilted_targets_and_weights_are_those_of_a_class_weighted_loss():
    shares = np.array([[1, 0], [0.75, 0.25], [0, 0]])
    targets, weights = class_prior.tilted(shares, np.array([1, 3]))
    assert targets.tolist() == [[1, 0], [0.5, 0.5], [0, 0]]
    assert weights.tolist() == [1, 1.5, 0]


def test_rare_class_draws_change_the_epoch_and_not_the_probabilities(tmp_path, monkeypatch):
    path, seen = making.face_table(tmp_path, 500), []
    pd.read_csv(path).assign(label=np.arange(500) % 10 == 0).to_csv(path, index=False)

    def learn_only_the_class_shares(model, feed, *_):
        seen.append(feed.arrays[1][feed.rows.ravel()].mean(axis=0))
        logits = model.get_layer("head").get_layer("logits")
        logits.set_weights([np.zeros(logits.kernel.shape), np.log(seen[0])])

    monkeypatch.setattr(attribute, "fit", learn_only_the_class_shares)
    changes = {"backbone": {"name": "paper_cnn", "size": 16}, "debias.rare_class_draws": 0.5}
    recipe = make_recipe(making.settings(path), changes)
    everyone, nobody = np.arange(500), np.zeros(0, int)
    split = Split(everyone, nobody, nobody)
    trained = making.trained(recipe, open_faces(recipe), split).learner
    assert seen[0][1] == pytest.approx(0.25, abs=0.05)  # 1 : 9 becomes 1 : 3
    assert trained.probabilities(everyone)[:, 1] == pytest.approx(0.1, abs=0.03)


def toy_fit(job, poisoned_from=99, **settings):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2, "softmax")])
    inputs = np.array([[1], [1], [np.nan]], "float32")
    # Row 1 is for validation and contradicts row 0, so its loss rises from the start.
    feed = Feed((inputs, np.eye(2, dtype="float32")[[0, 1, 0]]), lambda _: np.array([0]), 1)
    feed.plan = lambda _: np.array([2 if len(seen) >= poisoned_from else seen.append(0) or 0])
    seen = []
    settings = Optimisation(epochs=9, learning_rate=0.1, schedule="constant", **settings)
    return model, fit(model, feed, np.array([1]), settings, job)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(InputError, match=r"not finite in epoch 3.*checkpoint\.npz"):
        toy_fit(Job(folder=tmp_path), poisoned_from=2)
    resumed, unbroken = toy_fit(Job(folder=tmp_path)), toy_fit(Job())
    assert resumed[1] == unbroken[1]


def test_early_stopping_restores_the_best_epoch():
    model, history = toy_fit(Job(), patience=2)
    assert len(history["loss"]) == 3
    assert -np.log(model.predict_on_batch(np.ones((1, 1)))[0, 1]) == pytest.approx(
        history["val_loss"][0]
    )
