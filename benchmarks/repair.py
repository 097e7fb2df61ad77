"""The default small model on training sets that are skewed 19 to 1, with no group column.

    python -m benchmarks.repair --out runs/repair [--seeds 5] [--arms plain default] [--cases ...]

A seed draws the training faces and seeds the training. Finished trainings are kept, so the command
resumes. `--part validation` scores other people than the published `test`.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.blind_spots.faces import CHANGES, PARTS, changed, scored, table
from fairface_tf.data.faces import Faces
from fairface_tf.data.splits import Split
from fairface_tf.debiasing.repairing import Repairer
from fairface_tf.faces.images import decode
from fairface_tf.fairness.paired import seed_margin
from fairface_tf.recipes import Recipe, load_recipe
from fairface_tf.runtime.pool import in_processes
from fairface_tf.runtime.process import set_up_process
from fairface_tf.tabular.tables import write_table
from fairface_tf.traits.looking import TraitOptions
from fairface_tf.workflows.sources import make_splits, open_faces
from fairface_tf.workflows.trials import WORKER_BYTES, use_one_thread

ODDS, MOST_USUAL, POOL, UNSKEWED = 19, 475, 4000, 1000
_VAE = ["vae={}", "debias.rare_class_draws=0"]
# The keys that each arm changes. `head` and `JTT` have code of their own.
ARMS = {
    "plain": ["debias.method=none"],
    "default": [],
    "head": [],
    "groups": ["debias.method=groups"],
    "JTT": ["debias.method=none"],
    "DB-VAE": [*_VAE, "debias.method=latent"],
    "DB-VAE plain": [*_VAE, "debias.method=none"],
}
_JTT_EPOCHS, _JTT_WEIGHT = 1, 20


@dataclass(frozen=True)
class Skew:
    source: str
    label: str
    traits: tuple[str, ...] = ()  # that the positive class has; only the first may be natural

    @property
    def change(self) -> str:
        return next((trait for trait in self.traits if trait in CHANGES), "")


CASES = {
    "smile x gender": Skew("mtfl", "smile", ("woman",)),
    "smile x glasses": Skew("mtfl", "smile", ("glasses",)),
    "smile x blur": Skew("genki4k", "smile", ("blur",)),
    "age x gender": Skew("fairface", "young", ("woman",)),
    "age x race": Skew("fairface", "young", ("Black",)),
    "smile x gender and darkness": Skew("mtfl", "smile", ("woman", "darkness")),
    # These two were first scored once the method was frozen.
    "smile x pose": Skew("mtfl", "smile", ("turned",)),
    "smile x darkness": Skew("genki4k", "smile", ("darkness",)),
    "unskewed glasses": Skew("mtfl", "glasses"),
    "unskewed age": Skew("fairface", "young"),
}


def write_source(skew: Skew, seed: int, part: str, out: Path, file: Path) -> None:
    rng = np.random.default_rng(seed)
    pool = table(skew.source).query("part == 'train'").head(POOL).sample(frac=1, random_state=seed)
    tested = scored(skew.source, part, skew.change).known
    if skew.label == "young" and skew.traits:  # Under 20 against 40 and over.
        between = "young == `in their twenties` and not (`aged 40 to 59` or `over 50`)"
        pool, tested = (each[~each.eval(between)] for each in (pool, tested))
    if skew.change:
        usual = rng.random(len(pool)) < ODDS / (ODDS + 1)
        pool = pool.assign(**{skew.change: pool[skew.label] == usual})
    parts = [] if skew.traits else [pool.head(UNSKEWED)]
    for side, own in pool.groupby(skew.label) if skew.traits else ():
        common = own[own[skew.traits[0]] == side].head(MOST_USUAL)
        parts += [common, own[own[skew.traits[0]] != side].head(round(len(common) / ODDS))]
    rows = pd.concat([pd.concat(parts).assign(split="train"), tested.assign(split="test")])
    for number in rows.index[rows[skew.change]] if skew.change else ():
        copy = out / "photos" / f"{skew.source} {skew.change} {number}.png"
        if not copy.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(changed(decode(rows["file"][number]), skew.change, number)).save(copy)
        rows.loc[number, "file"] = copy
    groups = {f"group_{n}": rows[trait] * 1 for n, trait in enumerate(skew.traits)}
    columns = {skew.label: rows[skew.label] * 1, "identity": rows["person"], "split": rows["split"]}
    write_table(file, pd.DataFrame({"file": rows["file"].map(str), **columns, **groups}))


def opened(source: Path, skew: Skew, seed: int, arm: str) -> tuple[Recipe, Faces, Split]:
    groups = ",".join(f"group_{n}" for n in range(len(skew.traits)))
    keys = [f"data.source={source}", f"data.label={skew.label}", f"data.groups=[{groups}]"]
    keys += [f"seed={seed}", *ARMS[arm], *["debias.groups=[]"] * (arm != "groups")]
    recipe = load_recipe("attribute", keys)
    faces = open_faces(recipe)
    return recipe, faces, make_splits(recipe, faces)[0]


def by_head(faces: Faces, split: Split) -> np.ndarray:
    """The repaired describer's own answers."""
    rows, label = np.concatenate([split.train, split.test]), faces.each_label[0].take(split.train)
    repairer = Repairer(faces.store, rows, faces.units[split.train], TraitOptions("siglip"))
    teacher = repairer.repair(label, *repairer.find(label)).teacher
    assert teacher is not None
    return teacher[len(split.train) :].argmax(axis=1)


def by_training(recipe: Recipe, faces: Faces, split: Split, jtt: bool) -> tuple[np.ndarray, str]:
    from fairface_tf.training.attribute import train_classifier
    from fairface_tf.training.options import Job
    from fairface_tf.workflows.arguments import attribute_training

    training = attribute_training(recipe, faces)
    settings = training.optimisation.for_faces(len(split.train))
    if jtt:  # Liu et al., ICML 2021: repeat what a brief model gets wrong. The steps stay as many.
        brief = replace(training, optimisation=replace(settings, epochs=_JTT_EPOCHS))
        said = train_classifier(brief, faces, split, None, Job()).learner.probabilities(split.train)
        wrong = said.argmax(axis=1) != faces.labels[split.train]
        repeated = np.repeat(split.train, np.where(wrong, _JTT_WEIGHT, 1))
        epochs = max(1, round(settings.epochs * len(split.train) / len(repeated)))
        split, settings = replace(split, train=repeated), replace(settings, epochs=epochs)
    trained = train_classifier(replace(training, optimisation=settings), faces, split, None, Job())
    choice = trained.debiasing[0]
    chosen = "+".join(each.trait for each in choice.shortcuts) or choice.method
    return trained.learner.probabilities(split.test).argmax(axis=1), chosen


def run_trial(folder: Path, trial: tuple[int, str, str]) -> None:
    seed, case, arm = trial
    recipe, faces, split = opened(folder / f"{case} {seed}.csv", CASES[case], seed, arm)
    if arm == "head":
        said, chosen = by_head(faces, split), ""
    else:
        said, chosen = by_training(recipe, faces, split, arm == "JTT")
    labels, groups = faces.labels[split.test], faces.groups.iloc[split.test]
    right = pd.Series(said == labels, groups.index)
    cells = [right.groupby([labels, groups[name]]).mean().min() for name in groups]
    scores = {"worst cell": min(cells, default=np.nan), "accuracy": right.mean()}
    row = {"case": case, "arm": arm, "seed": seed, "faces": len(split.train), "chosen": chosen}
    write_table(folder / f"{case} {seed} {arm}.result.csv", pd.DataFrame([row | scores]))


def summary(results: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Means over seeds in percent, with 95% intervals over those seeds."""
    skewed = results.dropna(subset="worst cell")
    means = skewed.groupby(["arm", "seed"], as_index=False)[figure].mean().assign(case="mean")

    def shown(values: pd.Series) -> str:
        mean, margin = 100 * values.mean(), 100 * seed_margin(values.to_numpy(), 0)
        return f"{mean:.1f} ({max(mean - margin, 0):.1f} to {min(mean + margin, 100):.1f})"

    rows = pd.concat([results, means]).dropna(subset=figure)
    return rows.pivot_table(figure, "case", "arm", aggfunc=shown, sort=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--part", choices=PARTS, default="test")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=["plain", "default", "head"])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    set_up_process()
    out = args.out.absolute()
    folder, trials = out / args.part, list(product(range(args.seeds), args.cases, args.arms))
    files = {each: folder / "{1} {0} {2}.result.csv".format(*each) for each in trials}
    for seed, case in product(range(args.seeds), args.cases):
        if not (source := folder / f"{case} {seed}.csv").is_file():
            write_source(CASES[case], seed, args.part, out, source)
    if waiting := [trial for trial, file in files.items() if not file.is_file()]:
        list(in_processes(partial(run_trial, folder), waiting, WORKER_BYTES, use_one_thread))
    results = pd.concat(map(pd.read_csv, files.values()), ignore_index=True)
    for figure in ("worst cell", "accuracy"):
        print(f"{figure}\n{summary(results, figure).to_string()}\n")
    chosen = results.query("arm == 'default'").groupby("case", sort=False)
    print(chosen.agg({"faces": "mean", "chosen": ", ".join}).to_string())


if __name__ == "__main__":
    main()
