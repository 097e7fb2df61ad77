"""Variants against a baseline, over seeds, with a verdict on one metric named in advance."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError, suggestion
from fairface_tf.fairness.inputs import check_afr_weights
from fairface_tf.fairness.intervals import ALPHA, ENOUGH_EVIDENCE, divide
from fairface_tf.fairness.paired import faces_margin, mcnemar, paired_margin, seed_margin
from fairface_tf.fairness.rates import GroupRates
from fairface_tf.fairness.trials import Measure, Stack, Trial, among

FORMAT_VERSION = 1
METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "mafr": "MAFR",
    "worst_group": "worst-group accuracy",
    "worst_cell": "worst-cell recall",
}
UNDECIDED = "not distinguishable"
MCNEMAR_COLUMNS = ["first", "second", "seed", "only_first_right", "only_second_right"]
MCNEMAR_COLUMNS += ["p_exact", "chi_squared", "p_corrected"]


class Comparison:
    """Every variant needs a trial for every seed, and one seed's trials share their test faces.

    Seeds may all use the same test faces, or each its own random split; the rows tell which.
    With one seed, the verdicts hold for the trained models and not for the methods that made them.
    `estimated`, `afr_weights` and `positive` are as in FairnessReport.
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        *,
        baseline: str,
        metric: str = "accuracy",
        estimated: Sequence[str] = (),
        afr_weights: Sequence[float] = (1.0, 1.0),
        positive: Any = None,
    ) -> None:
        if metric not in METRIC_NAMES:
            raise InputError(f"'{metric}' is not a metric. {suggestion(metric, METRIC_NAMES)}")
        if not trials:
            raise InputError("There are no trials to compare.")
        self.baseline, self.metric = baseline, metric
        self.variants = list(dict.fromkeys(trial.variant for trial in trials))
        self.seeds = sorted({int(trial.seed) for trial in trials})
        self._check_variants([baseline])
        self._afr_weights = check_afr_weights(afr_weights)
        self._stack = stack = Stack(trials, estimated, positive)
        if metric == "mafr" and stack.outcomes.guessed and afr_weights[0] != afr_weights[1]:
            raise InputError("Unequal AFR weights need the positive class. Name it with positive=.")
        self.classes = stack.outcomes.classes
        self.group_columns = [each.columns[0] for each in stack.groupings if len(each.columns) == 1]
        self._positions = {
            (trial.variant, int(trial.seed)): positions
            for trial, positions in zip(trials, stack.positions, strict=True)
        }
        if len(self._positions) < len(trials):
            raise InputError("A variant has two trials with the same seed.")
        self._check_pairing()
        faces = [stack.faces[self._positions[baseline, seed]] for seed in self.seeds]
        self.same_test_faces = all(np.array_equal(faces[0], each) for each in faces)
        ratios = [len(trial.rows) / trial.n_train for trial in trials]
        self._overlap = 0.0 if self.same_test_faces else float(np.mean(ratios))
        self._scorers = {
            key: stack.scorer(positions, self._afr_weights)
            for key, positions in self._positions.items()
        }
        self._trials = pd.DataFrame(
            {"variant": variant, "seed": seed, "n": len(self._positions[variant, seed])}
            | {name: self._measure(variant, seed, name).value for name in METRIC_NAMES}
            for variant in self.variants
            for seed in self.seeds
        )
        if self._trials[metric].isna().any():
            raise InputError(
                f"The metric '{metric}' is undefined on these test faces. It needs groups, or "
                f"classes, that are all present and have {ENOUGH_EVIDENCE} people's faces."
            )

    def by_seed(self) -> pd.DataFrame:
        """Every metric of every trial."""
        return self._trials.copy()

    def summary(self) -> pd.DataFrame:
        """Per variant: each metric's mean, variance and 95% interval over seeds.

        With one seed, the interval is over the test faces.
        """
        rows = []
        for variant, trials in self._trials.groupby("variant", sort=False):
            row = {"variant": variant, "seeds": len(trials)}
            for name in METRIC_NAMES:
                values = trials[name].dropna()
                mean, margin = values.mean(), seed_margin(values.to_numpy(), self._overlap)
                if len(self.seeds) == 1 and len(values):
                    measure = self._measure(str(variant), self.seeds[0], name)
                    pulls, stakes = self._by_person(self.seeds[0], measure.pulls, measure.stakes)
                    margin = faces_margin(pulls, stakes, seeds=1)
                low, high = np.clip([mean - margin, mean + margin], 0, 1)
                row |= {name: mean, f"{name}_variance": values.var()}
                row |= {f"{name}_low": low, f"{name}_high": high}
            rows.append(row)
        return pd.DataFrame(rows)

    def by_group(self, columns: Sequence[str]) -> pd.DataFrame:
        """Per variant and group, or intersection of `columns`: means over seeds."""
        grouping = self._stack.grouper.by([columns] if isinstance(columns, str) else columns)
        cells, rows = len(grouping.values), []
        taken = ("variant", "n", "accuracy", "afr", "estimated")
        names = [f"{name} (group)" if name in taken else name for name in grouping.columns]
        for (variant, seed), scorer in self._scorers.items():
            own, places = among(grouping, self._positions[variant, seed])
            rates = GroupRates(scorer.outcomes, own, None, self._afr_weights)
            n, (accuracy, afr) = np.zeros(cells), np.full((2, cells), np.nan)
            n[places], accuracy[places] = rates.accuracy.total, rates.accuracy.value
            afr[places] = rates.afr.value
            rows += [(variant, cell, n[cell], accuracy[cell], afr[cell]) for cell in range(cells)]
        table = pd.DataFrame(rows, columns=["variant", "cell", "n", "accuracy", "afr"])
        table = table.groupby(["variant", "cell"], sort=False, as_index=False).mean()
        groups = pd.DataFrame([grouping.values[cell] for cell in table["cell"]], columns=names)
        rates = table[["n", "accuracy", "afr"]].assign(estimated=grouping.estimated)
        return pd.concat([table[["variant"]], groups, rates], axis=1)

    def by_class(self) -> pd.DataFrame:
        """Per variant and class: mean test faces, and the mean and variance of recall."""
        rows = []
        for (variant, _), scorer in self._scorers.items():
            labels, count = scorer.outcomes.labels, len(self.classes)
            n = np.bincount(labels, minlength=count)
            recall = divide(np.bincount(labels, scorer.outcomes.correct, count), n)
            rows += [(variant, *each) for each in zip(self.classes, n, recall, strict=True)]
        table = pd.DataFrame(rows, columns=["variant", "class", "n", "recall"])
        return table.groupby(["variant", "class"], sort=False, as_index=False).agg(
            n=("n", "mean"), recall=("recall", "mean"), recall_variance=("recall", "var")
        )

    def mcnemar(self, variants: Sequence[str] | None = None) -> pd.DataFrame:
        """McNemar's test per pair and seed; Bonferroni's correction is over one seed's pairs."""
        self._check_variants(variants or [])
        pairs = [(self.baseline, other) for other in self._challengers()]
        pairs = list(combinations(variants, 2)) if variants else pairs
        rows = []
        for first, second in pairs:
            for seed in self.seeds:
                one, two = (self._scorers[each, seed].outcomes.correct for each in (first, second))
                counts = int((one & ~two).sum()), int((two & ~one).sum())
                # A person's disagreements, and those on copies, are not separate evidence.
                (net,) = self._by_person(seed, one.astype(int) - two)
                effect = max(1, (net**2).sum() / max(sum(counts), 1))
                tests = mcnemar(counts[0] / effect, counts[1] / effect)
                rows.append((first, second, seed, *counts, *tests.values()))
        table = pd.DataFrame(rows, columns=MCNEMAR_COLUMNS)
        table["p_bonferroni"] = (table["p_exact"] * len(pairs)).clip(upper=1)
        return table.assign(significant=table["p_bonferroni"] < ALPHA)

    def verdicts(self) -> pd.DataFrame:
        """Each variant minus the baseline, with intervals that hold for all variants together."""
        rows = []
        for variant in self._challengers():
            difference, margin = self._difference(variant, ALPHA / len(self._challengers()))
            gain = -difference if self.metric == "mafr" else difference
            verdict = "better" if gain > margin else "worse" if gain < -margin else UNDECIDED
            low, high = np.clip([difference - margin, difference + margin], -1, 1)
            rows.append((variant, self.baseline, self.metric, difference, low, high, verdict))
        columns = ["variant", "baseline", "metric", "difference", "low", "high", "verdict"]
        return pd.DataFrame(rows, columns=columns)

    def finding(self) -> str:
        """The verdicts in words."""
        verdicts, metric = self.verdicts(), METRIC_NAMES[self.metric]
        if verdicts.empty:
            return f"{self.baseline} is the only variant, so there is nothing to compare."
        opening, scope = f"On {metric} over {len(self.seeds)} seeds", ""
        if len(self.seeds) == 1:
            opening = f"On {metric}"
            scope = (
                f" This holds for these {'two' if len(verdicts) == 1 else len(self.variants)} "
                "models: with one seed, it does not show that training them again would agree."
            )
        if len(verdicts) == 1:
            row = verdicts.iloc[0]
            link = "from" if row.verdict == UNDECIDED else "than"
            return (
                f"{opening}, {row.variant} is {row.verdict} {link} {self.baseline}: "
                f"{100 * row.difference:+.1f} points (95% interval {100 * row.low:+.1f} to "
                f"{100 * row.high:+.1f}).{scope}"
            )
        clauses = []
        for verdict in ("better", "worse", UNDECIDED):
            rows = verdicts[verdicts["verdict"] == verdict]
            names = [
                f"{row.variant} ({100 * row.difference:+.1f} points)" for row in rows.itertuples()
            ]
            if names:
                subject = " and ".join(names) if len(names) < 3 else f"{len(names)} variants"
                clauses.append(f"{subject} {'is' if len(names) == 1 else 'are'} {verdict}")
        return f"{opening}, against {self.baseline}: {'; '.join(clauses)}.{scope}"

    def to_dict(self) -> dict[str, Any]:
        """The contents of comparison.json."""
        return {
            "format_version": FORMAT_VERSION,
            "finding": self.finding(),
            "baseline": self.baseline,
            "metric": self.metric,
            "seeds": self.seeds,
            "same_test_faces": self.same_test_faces,
            "verdicts": _records(self.verdicts()),
            "summary": _records(self.summary()),
            "by_seed": _records(self._trials),
            "by_class": _records(self.by_class()),
            "by_group": {name: _records(self.by_group([name])) for name in self.group_columns},
            "mcnemar": _records(self.mcnemar()),
        }

    def _challengers(self) -> list[str]:
        return [variant for variant in self.variants if variant != self.baseline]

    def _measure(self, variant: str, seed: int, metric: str) -> Measure:
        return getattr(self._scorers[variant, seed], metric)()

    def _difference(self, variant: str, alpha: float) -> tuple[float, float]:
        differences, people = [], np.zeros((2, self._stack.people.max() + 1))
        for seed in self.seeds:
            new, old = (self._measure(each, seed, self.metric) for each in (variant, self.baseline))
            differences.append(new.value - old.value)
            # The two may be worst in different cells, and the smaller is the less certain.
            stakes = max(new.stakes, old.stakes, key=lambda each: each @ each)
            people += self._by_person(seed, new.pulls - old.pulls, stakes)
        pulls, stakes = people / len(self.seeds)
        by_faces = faces_margin(pulls, stakes, len(self.seeds), alpha)
        margin = paired_margin(np.array(differences), by_faces, self._overlap, alpha)
        return float(np.mean(differences)), margin

    def _by_person(self, seed: int, *by_face: np.ndarray) -> np.ndarray:
        """Sums over each person's faces in one seed's test set: a row for each array given."""
        people = self._stack.people
        tested = people[self._positions[self.baseline, seed]]
        return np.array([np.bincount(tested, each, people.max() + 1) for each in by_face])

    def _check_variants(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.variants:
                raise InputError(f"There is no variant '{name}'. {suggestion(name, self.variants)}")

    def _check_pairing(self) -> None:
        for seed in self.seeds:
            for variant in self.variants:
                if (variant, seed) not in self._positions:
                    raise InputError(f"Variant '{variant}' has no trial with seed {seed}.")
            reference = self._stack.faces[self._positions[self.baseline, seed]]
            for variant in self.variants:
                if not np.array_equal(self._stack.faces[self._positions[variant, seed]], reference):
                    raise InputError(
                        f"With seed {seed}, '{variant}' and '{self.baseline}' were tested on "
                        "different faces, so they cannot be paired."
                    )


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
