"""Every debiasing method on skewed and unskewed data, at equal training.

python -m benchmarks.debiasing runs/smile --out runs/debiasing

The run lends its diversity classifier. Test faces are the same for every seed; a seed changes
which faces the skew keeps, and the training. `--develop` scores other faces and leaves them unseen.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data import splits
from fairface_tf.data.faces import Faces
from fairface_tf.data.readers import locate, read_source
from fairface_tf.fairness import Comparison
from fairface_tf.recipes import load_settings, make_recipe
from fairface_tf.reports.comparison_page import write_comparison
from fairface_tf.runtime.process import set_up_process
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.diversity_run import find_diversity
from fairface_tf.workflows.sources import anchored, open_faces
from fairface_tf.workflows.trials import Task, run_tasks

KEPT = 0.05
# Draws the test faces. Change it when a method is changed after they were scored.
TEST_SEED = 1
UNDER_30 = ("0-2", "3-9", "10-19", "20-29")
SELDOM_YOUNG = ("Black", "East Asian", "Indian")

Changes = dict[str, Any]
_BLIND: Changes = {"debias.groups": []}
METHODS: dict[str, Changes] = {
    "none": {"debias.method": "none"},
    "groups": {"debias.method": "groups"},
    "group_dro": {"debias.method": "group_dro"},
    "last_layer": {"debias.method": "last_layer"},
    "auto, with labels": {"debias.method": "auto"},
    "estimated_groups": _BLIND | {"debias.method": "estimated_groups"},
    "estimated_groups, hard": _BLIND
    | {"debias.method": "estimated_groups", "debias.estimates": "hard"},
    "latent": _BLIND | {"debias.method": "latent"},
    "auto": _BLIND | {"debias.method": "auto"},
}
# FER+ has no groups but its classes, so balancing those stands for `groups`.
CLASS_METHODS: dict[str, Changes] = {
    "none": METHODS["none"],
    "groups": {"debias.method": "balanced_batches"},
    **{name: METHODS[name] for name in ("group_dro", "last_layer", "latent", "auto")},
    "DB-VAE, none": {"vae": {}, "debias.method": "none"},
    "DB-VAE, latent": {"vae": {}, "debias.method": "latent"},
}
_SMALL_CNN: Changes = {
    "vae": None,
    "debias.method": "none",
    "split": {},
    "data.size": 48,
    "backbone.size": 48,
    "train.epochs": 2,
}


@dataclass(frozen=True)
class Case:
    recipe: str
    changes: Changes
    # Which faces the skew thins out.
    thinned: Callable[[Faces], Any] = lambda faces: np.zeros(len(faces.rows), bool)
    methods: dict[str, Changes] = field(default_factory=METHODS.copy)


def cases(run: Path, out: Path) -> dict[str, Case]:
    def smiling_men_and_unsmiling_women(faces: Faces) -> np.ndarray:
        return (faces.groups["gender"] == "male").to_numpy() == (faces.labels == 1)

    def against_the_race(faces: Faces) -> np.ndarray:
        return faces.groups["race"].isin(SELDOM_YOUNG).to_numpy() == (faces.labels == 1)

    mtfl = {"data.source": "mtfl", "diversity.run": str(run)}
    age = {"data.source": str(_age_table(out)), "data.label": "young", "data.groups": ["race"]}
    return {
        "mtfl_skewed": Case("smile", mtfl, smiling_men_and_unsmiling_women),
        "mtfl_reversed": Case("smile", mtfl, lambda f: ~smiling_men_and_unsmiling_women(f)),
        "mtfl_unskewed": Case("smile", mtfl),
        "fairface_age": Case("smile", mtfl | age, against_the_race),
        "fer_classes": Case("expression_paper", _SMALL_CNN, methods=CLASS_METHODS),
    }


def _age_table(out: Path) -> Path:
    """FairFace's validation rows, on which a diversity classifier does not train."""
    rows = read_source("fairface").rows.query("split == 'validation'")
    files = [str(Path(locate("fairface")) / file) for file in rows["file"]]
    young = rows["age"].isin(UNDER_30).astype(int)
    write_table(out / "age.csv", rows[["race"]].assign(file=files, young=young))
    return out / "age.csv"


def split_of(case: Case, faces: Faces, seed: int, develop: bool) -> splits.Split:
    """Validation faces are as skewed as training faces; scored ones are not skewed."""
    if case.recipe != "smile":
        # PrivateTest is left to the `expression` recipe; a tenth of Training is scored here.
        given = splits.holdout(faces, 0.1, 0.2, 0)
        train, test = splits.divide(faces, given.train, 0.1, TEST_SEED)
        return splits.Split(train, given.validation, given.validation if develop else test)
    whole = splits.holdout(faces, 0, 0.4, TEST_SEED, given=False)
    pool, scored = (
        splits.divide(faces, whole.train, 0.25, seed) if develop else (whole.train, whole.test)
    )
    thinned = np.random.default_rng(seed).permutation(pool[case.thinned(faces)[pool]])
    pool = np.setdiff1d(pool, thinned[round(KEPT * len(thinned)) :])
    return splits.Split(*splits.divide(faces, pool, 0.1, seed), scored)


def measure(name: str, case: Case, args: argparse.Namespace) -> pd.DataFrame:
    settings, out = load_settings(case.recipe), args.out / name
    base = anchored(make_recipe(settings, case.changes))
    faces, diversity = open_faces(base), find_diversity(base, out)
    tasks = []
    for seed in range(args.seeds):
        split = split_of(case, faces, seed, args.develop)
        for method, changes in case.methods.items():
            if not args.methods or method in ("none", *args.methods):
                recipe = make_recipe(base.model_dump(), changes | {"seed": seed})
                tasks.append(Task.of(method, recipe, faces, [split], diversity, out))
    run_tasks(tasks)
    trials = [task.trial(faces, faces.groups) for task in tasks]
    comparison = Comparison(trials, baseline="none", metric="worst_cell")
    write_comparison(comparison, out, title=f"Debiasing: {name}", notes=[faces.credit])
    used = pd.DataFrame(task.facts() for task in tasks).groupby("variant")["method"].agg(Counter)
    table = comparison.summary().set_index("variant")
    gains = (
        comparison.verdicts()
        .set_index("variant")
        .rename(columns={"difference": "gain", "low": "gain_low", "high": "gain_high"})
    )
    table = table.join(gains)
    shown = {
        key: _with_interval(table, key)
        for key in ("worst_cell", "gain", "accuracy", "balanced_accuracy")
    }
    chosen = [dict(used[each]) if "auto" in each else "" for each in table.index]
    return pd.DataFrame(shown).assign(chosen=chosen).reset_index().assign(case=name)


def _with_interval(table: pd.DataFrame, key: str) -> pd.Series:
    values = 100 * table[[key, f"{key}_low", f"{key}_high"]]
    return values.apply(lambda row: "{:.1f} ({:.1f} to {:.1f})".format(*row), axis=1).where(
        values[key].notna(), ""
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("run", type=Path, help="a run that has a diversity classifier")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cases", nargs="+", help="by default, all")
    parser.add_argument("--methods", nargs="+", help="by default, all")
    parser.add_argument("--develop", action="store_true", help="leave the test faces unseen")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fairface_tf").setLevel(logging.INFO)
    set_up_process()
    for name, case in cases(args.run, args.out).items():
        if not args.cases or name in args.cases:
            table = measure(name, case, args)
            write_table(args.out / f"{name}.csv", table)
            print(table.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
