import re
import subprocess
import sys
from pathlib import Path

import pytest

from fairface_tf.errors import InputError
from fairface_tf.recipes import load_recipe, load_settings, variants_of, with_companions
from fairface_tf.recipes.loading import all_keys

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("configs/*.yaml")))
def test_bundled_recipes_and_their_variants_are_valid(name):
    settings = load_settings(name, ["data.source=photos"])
    assert Path("out") in with_companions(settings, Path("out"))
    assert len(variants_of(settings)) >= 2


def test_overrides_are_typed_and_names_stay_text():
    overrides = ["seed=3", "data.groups=race,gender", "data.label=no", "train.learning_rate=1e-3"]
    recipe = load_recipe("smile", [*overrides, "data.source=my #1 set", "diversity.source=null"])
    assert (recipe.seed, recipe.train.learning_rate) == (3, 0.001)
    assert (recipe.data.groups, recipe.data.label) == (["race", "gender"], "no")
    assert (recipe.data.source, recipe.transferred) == ("my #1 set", [])


def test_another_backbone_brings_its_own_feature_layers():
    assert load_recipe("expression").head.taps[0].layer == "block17_5"
    assert load_recipe("expression", ["backbone.name=mobilenet"]).head.taps is None
    chosen = load_recipe("expression", ["head.taps=[{layer: stage4}]", "backbone.name=mobilenet"])
    assert chosen.head.taps[0].layer == "stage4"


def test_training_defaults_follow_the_backbone():
    assert load_recipe("smile").train.augment == 0
    scratch = load_recipe("smile", ["backbone.name=compact", "train.epochs=2"]).train
    assert (scratch.augment, scratch.epochs) == (1, 2)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("split.fold=4", "Unknown key 'split.fold'. Did you mean 'split.folds'?"),
        ("trian.epochs=4", "Unknown key 'trian.epochs'. Did you mean 'train.epochs'?"),
        ("folds=4", "Unknown key 'folds'. Did you mean 'split.folds'?"),
        ("split.folds=1", "split.folds: Input should be greater than or equal to 2; got 1."),
        ("debias.method=magic", "there is no method 'magic'"),
        ("train=3", "'train' holds keys"),
        ("seed", "'seed' should look like key=value."),
        ("train.augment=1", "train.augment needs backbone.fine_tune"),
        ("seed=!!python/object/apply:os.getpid []", "not plain YAML"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_recipe("smile", [override])


def test_variants_may_not_change_the_test_faces():
    with pytest.raises(InputError, match=r"'b' sets split\.test"):
        variants_of(load_settings("smile", ["compare.variants={a: {}, b: {split: {test: 0.5}}}"]))


def test_every_key_is_documented():
    page, keys = (ROOT / "docs/recipes.md").read_text(), list(all_keys())
    leaves = [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]
    assert [k for k in leaves if f"`{k}`" not in page and "diversity.train" not in k] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pipelines", "run", "smile", "sead=1"], "Did you mean 'seed'"),
        (["pipelines.run", "smlie"], "Did you mean 'smile'"),
        (["pipelines.prepare", "no/such/folder"], "no folder or file 'no/such/folder'"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(arguments, message, tmp_path):
    command = [sys.executable, "-m", *arguments, "--out", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert message in line
    assert not (tmp_path / "out").exists()


def test_checking_a_recipe_imports_nothing_slow():
    code = "import sys, fairface_tf.recipes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"keras", "tensorflow", "ml_dtypes", "scipy", "pandas", "cv2"} & set(loaded)


def test_a_recipe_file_can_extend_a_bundled_one(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: expression\ndata:\n  source: mine\n")
    data = load_recipe(tmp_path / "mine.yaml").data
    assert (data.source, data.size) == ("mine", 96)


def test_a_clone_finds_its_recipes_without_an_editable_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fairface_tf.configs", None)
    assert load_recipe("expression").task == "expression"
