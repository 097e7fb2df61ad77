"""Simulates models whose true rates are known, to check the intervals and the verdicts.

python -m benchmarks.interval_coverage [--trials 1000]
"""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fairface_tf.fairness import Comparison, FairnessReport, Thresholds, Trial
from fairface_tf.fairness.gaps import GAP_NAMES

RATES = ("accuracy", "fnr", "balanced_accuracy", "afr", "auc")


class Population(NamedTuple):
    """Groups of `people`, with `repeats` faces each on average, and each group's true accuracy."""

    people: Sequence[int]
    accuracies: Sequence[float]
    repeats: int = 1
    likeness: float = 0.0  # The share of a face's difficulty that belongs to the person.
    classes: int = 2
    copies: int = 1  # How many times each face is in the table.


TINY = [*range(1, 20)] * 2
MIXED = [*TINY, 1000, 1000]
ONE_BAD = [0.3 if place == 11 else 0.9 for place in range(40)]

POPULATIONS = {
    "7 equal groups of 60, 99% accurate": Population([60] * 7, [0.99] * 7),
    "2 equal groups of 1,000, 90%": Population([1000] * 2, [0.9] * 2),
    "14 equal groups of 60 to 1,000, 90%": Population(
        [60] * 6 + [200] * 6 + [1000] * 2, [0.9] * 14
    ),
    "4 groups of 300, 80% to 92%": Population([300] * 4, [0.8, 0.9, 0.9, 0.92]),
    "4 equal groups of 40 people, 8 faces each, 85%": Population([40] * 4, [0.85] * 4, 8, 0.6),
    "4 equal groups of 12 people, 10 faces each, 95%": Population([12] * 4, [0.95] * 4, 10, 0.9),
    "4 groups of 100 people, 5 faces each, 70% to 90%": Population(
        [100] * 4, [0.7, 0.8, 0.9, 0.9], 5, 0.6
    ),
    "5 classes, 3 equal groups of 300, 80%": Population([300] * 3, [0.8] * 3, classes=5),
    "5 classes, 3 equal groups of 60 people, 5 faces each, 80%": Population(
        [60] * 3, [0.8] * 3, 5, 0.8, classes=5
    ),
    "40 equal groups: 38 of 1 to 19, 2 of 1,000, 90%": Population(MIXED, [0.9] * 40),
    "38 equal groups of 1 to 19, 70%": Population(TINY, [0.7] * 38),
    "the same 40 equal groups, 4 copies of each face, 90%": Population(MIXED, [0.9] * 40, copies=4),
    "the same 40 equal groups, 3 faces a person, 90%": Population(MIXED, [0.9] * 40, 3, 0.8),
    "the same 40 groups, 90%, but 30% in one of 12": Population(MIXED, ONE_BAD),
}

# A gate's false alarms are likeliest when small groups sit exactly on its limits. Large groups are
# judged on their measured values, so here they are well within them.
ON_THE_LIMIT = [0.85] * 38 + [0.93] * 2
GATE = {
    "min_worst_group": 0.85,
    "min_worst_cell": 0.85,
    "max_mafr": 0.15,
    "max_accuracy_gap": 0.08,
    "max_equalized_odds_gap": 0.08,
}
GATED = {
    "small groups on the limits": Population(MIXED, ON_THE_LIMIT),
    "200 small groups on the limits": Population(
        [1 + n % 19 for n in range(200)] + [1000] * 2, [0.85] * 200 + [0.93] * 2
    ),
    "on the limits, 4 copies of each face": Population(MIXED, ON_THE_LIMIT, copies=4),
    "on the limits, 5 classes": Population(TINY + [3000] * 2, ON_THE_LIMIT, classes=5),
    "every group 93%": Population(MIXED, [0.93] * 40),
    "30% in one group of 12": Population(MIXED, [0.93 if a > 0.3 else a for a in ONE_BAD]),
    "75% in every small group": Population(MIXED, [0.75] * 38 + [0.93] * 2),
}


class Experiment(NamedTuple):
    """Variants of one true accuracy, but for `gain` added to all except the baseline."""

    seeds: int = 5
    variants: int = 2
    metric: str = "accuracy"
    resplit: bool = False  # Each seed tests a random fifth of the faces, not the same ones.
    repeats: int = 1
    seed_noise: float = 0.05
    gain: float = 0.0


EXPERIMENTS = {
    "fixed test set, 5 seeds": Experiment(),
    "fixed test set, 2 seeds, noisy training": Experiment(seeds=2, seed_noise=0.3),
    "fixed test set, 10 seeds, steady training": Experiment(seeds=10, seed_noise=0),
    "fixed test set, 10 faces a person": Experiment(repeats=10),
    "fixed test set, 5 variants": Experiment(variants=5),
    "fixed test set, MAFR": Experiment(metric="mafr"),
    "fixed test set, worst cell": Experiment(metric="worst_cell"),
    "random splits, 6 seeds": Experiment(seeds=6, resplit=True),
    "random splits, 20 seeds, steady training": Experiment(seeds=20, resplit=True, seed_noise=0),
    "one seed": Experiment(seeds=1, seed_noise=0),
    "one seed, 10 faces a person": Experiment(seeds=1, seed_noise=0, repeats=10),
    "one seed, worst cell": Experiment(seeds=1, seed_noise=0, metric="worst_cell"),
    "one seed, true gain of 5 points": Experiment(seeds=1, seed_noise=0, gain=0.05),
    "fixed test set, true gain of 5 points": Experiment(gain=0.05),
    "random splits, true gain of 5 points": Experiment(seeds=6, resplit=True, gain=0.05),
}


def draw_report(
    population: Population, rng: np.random.Generator, know_identities: bool = True
) -> FairnessReport:
    """A face is right when its normally distributed margin is above 0."""
    group_of = np.repeat(np.arange(len(population.people)), population.people)
    faces_of = rng.integers(1, 2 * population.repeats, len(group_of))
    person = np.repeat(np.arange(len(group_of)), faces_of)
    shared, own = rng.normal(size=len(group_of))[person], rng.normal(size=len(person))
    margin = np.sqrt(population.likeness) * shared + np.sqrt(1 - population.likeness) * own
    margin += ndtri(population.accuracies)[group_of[person]]
    classes = population.classes
    labels = rng.integers(classes, size=len(person))
    wrong = (labels + rng.integers(1, classes, len(person))) % classes
    rows = np.arange(len(person)).repeat(population.copies)
    labels, wrong, margin, person = labels[rows], wrong[rows], margin[rows], person[rows]
    return FairnessReport(
        labels,
        np.where(margin > 0, labels, wrong),
        scores=margin * (2 * labels - 1) if classes == 2 else None,
        groups={"group": group_of[person]},
        identities=person if know_identities else None,
    )


def simulate_reports(
    population: Population, trials: int, seed: int = 0, know_identities: bool = True
) -> dict[str, float]:
    """The share of intervals that hold the truth, and of reports that put a group behind."""
    rng = np.random.default_rng(seed)
    accuracy = np.array(population.accuracies)
    afr = (1 - accuracy) * (1 + 1 / (population.classes - 1)) / 2
    auc = ndtr(np.sqrt(2) * ndtri(accuracy))
    truths = dict(zip(RATES, [accuracy, 1 - accuracy, accuracy, afr, auc], strict=True))
    overall = {"mafr": afr.mean(), "accuracy_gap": np.ptp(accuracy)}
    overall["equalized_odds_gap"] = np.ptp(accuracy)
    hits: dict[str, list[bool]] = {name: [] for name in [*truths, *overall, "called_unfair"]}
    for _ in range(trials):
        result = draw_report(population, rng, know_identities).to_dict()
        checks = [(name, result["overall"], truth) for name, truth in overall.items()]
        checks += [
            (name, entry, truths[name][g])
            for g, entry in enumerate(result["groups"])
            for name in RATES
        ]
        for name, entry, truth in checks:
            if interval := entry["intervals"][name]:
                hits[name].append(interval[0] <= truth <= interval[1])
        gaps = [result["groupings"][0][name] for name in GAP_NAMES]
        singled_out = bool(result["worst_group"] and result["worst_group"]["small"])
        hits["called_unfair"].append(singled_out or any(g["beyond_chance"] for g in gaps if g))
    return {name: float(np.mean(each)) if each else np.nan for name, each in hits.items()}


def simulate_gate(population: Population, trials: int, seed: int = 0) -> dict[str, float]:
    """The share of models that miss each of GATE's thresholds, and that miss any."""
    rng = np.random.default_rng(seed)
    gates = {name: Thresholds(strict=False, **{name: limit}) for name, limit in GATE.items()}
    missed = []
    for _ in range(trials):
        report = draw_report(population, rng)
        missed.append([bool(gate.misses(report)) for gate in gates.values()])
    shares = dict(zip(gates, np.mean(missed, axis=0).tolist(), strict=True))
    return shares | {"any": float(np.any(missed, axis=1).mean())}


def draw_comparison(experiment: Experiment, rng: np.random.Generator) -> Comparison:
    """Each variant has its own knack for particular people, which no number of seeds evens out."""
    faces = 5000 if experiment.resplit else 1000
    person = np.arange(faces) // experiment.repeats
    labels, groups = rng.integers(2, size=faces), rng.integers(4, size=faces)
    difficulty = rng.normal(size=faces)[person]
    knacks = rng.normal(size=(experiment.variants, faces))[:, person]
    # Chosen so that seed noise leaves the mean accuracy where it should be.
    spread = np.sqrt(1 + experiment.seed_noise**2)
    trials = []
    for seed in range(experiment.seeds):
        rows = rng.permutation(faces)[:1000] if experiment.resplit else np.arange(faces)
        for variant, knack in enumerate(knacks):
            level = spread * ndtri(0.85 + experiment.gain * (variant > 0))
            level += experiment.seed_noise * rng.normal()
            margin = np.sqrt(0.7) * difficulty[rows] + np.sqrt(0.2) * knack[rows]
            margin += level + np.sqrt(0.1) * rng.normal(size=len(rows))
            predictions = np.where(margin > 0, labels[rows], 1 - labels[rows])
            about = {"group": groups[rows]}, person[rows]
            trials.append(Trial(f"v{variant}", seed, rows, labels[rows], predictions, 4000, *about))
    return Comparison(trials, baseline="v0", metric=experiment.metric)


def simulate_comparisons(experiment: Experiment, trials: int, seed: int = 0) -> dict[str, float]:
    """The share of comparisons whose intervals all hold the truth, and that find a difference."""
    rng = np.random.default_rng(seed)
    tables = [draw_comparison(experiment, rng).verdicts() for _ in range(trials)]
    gain = experiment.gain
    covered = [((table["low"] <= gain) & (gain <= table["high"])).all() for table in tables]
    different = [table["verdict"].isin(["better", "worse"]).any() for table in tables]
    return {"covered": float(np.mean(covered)), "called_different": float(np.mean(different))}


def print_markdown(heading: str, results: dict[str, dict[str, float]]) -> None:
    columns = [name.replace("_", " ") for name in next(iter(results.values()))]
    print(f"| {heading} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, shares in results.items():
        cells = ["n/a" if np.isnan(share) else f"{100 * share:.1f}" for share in shares.values()]
        print(f"| {name} | {' | '.join(cells)} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    results = {name: simulate_reports(each, trials) for name, each in POPULATIONS.items()}
    name = "4 equal groups of 40 people, 8 faces each, 85%"
    ignored = simulate_reports(POPULATIONS[name], trials, know_identities=False)
    print_markdown("Population", results | {f"{name}, **identities not given**": ignored})
    print_markdown("Gate", {name: simulate_gate(each, trials) for name, each in GATED.items()})
    results = {name: simulate_comparisons(each, trials) for name, each in EXPERIMENTS.items()}
    print_markdown("Experiment", results)


if __name__ == "__main__":
    main()
