"""How often the planted trait is the one that is named."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.blind_spots import domino
from benchmarks.blind_spots.cases import CASES, Case, scores_of, train_models
from benchmarks.blind_spots.faces import NAMES, looks_of, scored
from fairface_tf.data.label import Label
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.intervals import clopper_pearson


def naming(part: str, out: Path) -> dict[str, pd.DataFrame]:
    train_models(out / "models")
    cases = pd.DataFrame(_result(case, part, out / "models") for case in CASES)
    kinds = {"planted errors": ~cases["learned"], "learned": cases["learned"]}
    rows = [
        {"cases": f"{kind} ({chosen.sum()})", "method": method}
        | {f"top {top}": share_of(cases[method][chosen] <= top) for top in (1, 3)}
        for kind, chosen in (kinds | {"all": cases["case"] != ""}).items()
        for method in ("ours", "ours, spots alone", "Domino-style")
    ]
    return {"cases": cases, "naming": pd.DataFrame(rows)}


def share_of(hits: Any) -> str:
    value, low, high = clopper_pearson(np.array(np.mean(hits)), np.array(len(hits)))
    return f"{value:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _result(case: Case, part: str, models: Path) -> dict[str, Any]:
    faces, looks = scored(case.source, part, case.change), looks_of(case.source, part, case.change)
    labels, scores = faces.known[case.label].to_numpy(), scores_of(case, part, models)
    traits = looks.table_for(Label(case.label, ["no", "yes"], labels.astype(int)))
    report = FairnessReport(labels, scores=scores, identities=faces.people, traits=traits)
    spots = report.to_dict()["blind_spots"]
    # As a reader meets them: a blind spot, the traits that are listed under it, then the next.
    read = [each["trait"] for spot in spots for each in (spot, *spot["related"])]
    assert looks.embedding is not None
    rivals = domino.named_slices(looks.embedding, labels, scores, traits.left_out)
    wrong = (scores > 0.5) != labels
    meant = (labels == case.side) == faces.known[case.trait].to_numpy()
    return {
        "case": str(case),
        "learned": case.learned,
        "extra errors": wrong[~meant].mean() - wrong[meant].mean() if case.learned else np.nan,
        "ours": _place(case, read),
        "ours, spots alone": _place(case, [spot["trait"] for spot in spots]),
        "Domino-style": _place(case, rivals),
        "named first": next(iter(read), ""),
    }


def _place(case: Case, names: list[str]) -> float:
    """Among the distinct names, from 1. A pair counts if it holds the trait."""
    right = [set(name.split(" and ")) & set(NAMES[case.trait]) for name in dict.fromkeys(names)]
    return next((place for place, found in enumerate(right, 1) if found), np.inf)
