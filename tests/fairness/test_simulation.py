"""A short run of benchmarks/interval_coverage.py. Limits leave room for its sampling error."""

import numpy as np
import pytest

from benchmarks.interval_coverage import (
    EXPERIMENTS,
    GATED,
    POPULATIONS,
    RATES,
    simulate_comparisons,
    simulate_gate,
    simulate_reports,
)


@pytest.mark.parametrize("name", POPULATIONS)
def test_intervals_cover_and_only_real_gaps_are_flagged(name):
    shares = simulate_reports(POPULATIONS[name], trials=150)
    unfair = shares.pop("called_unfair")
    assert np.nanmin([shares[rate] for rate in RATES]) >= 0.93
    assert np.nanmin(list(shares.values())) >= 0.92
    assert unfair <= 0.05 if "equal" in name else unfair >= 0.8


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("small groups on the limits", 0, 0.06), ("75% in every small group", 0.95, 1)],
)
def test_the_gate_seldom_misses_by_chance(name, least, most):
    assert least <= simulate_gate(GATED[name], trials=100)["any"] <= most


def test_intervals_fail_when_repeated_identities_are_not_given():
    population = POPULATIONS["4 equal groups of 40 people, 8 faces each, 85%"]
    assert simulate_reports(population, trials=40, know_identities=False)["accuracy"] < 0.8


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_only_real_differences_are_found(name):
    shares = simulate_comparisons(EXPERIMENTS[name], trials=100)
    assert shares["covered"] >= 0.92
    if EXPERIMENTS[name].gain:
        assert shares["called_different"] >= 0.85
