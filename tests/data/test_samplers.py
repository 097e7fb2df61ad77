import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairface_tf.data import samplers
from fairface_tf.data.augment import augment
from fairface_tf.debiasing.methods.latent_paper import histogram_weights
from fairface_tf.errors import InputError
from tests.making import face

cell_sizes = st.lists(st.integers(1, 80), min_size=1, max_size=8)
rng = np.random.default_rng


def cells_of(sizes):
    return rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))


def test_cells_are_both_undersampled_and_oversampled():
    cells = cells_of([200, 50, 20, 2, 90])
    target = samplers.cell_target(cells)
    copies = samplers.oversample(cells, target, 0)
    assert target == 50
    assert np.bincount(cells[copies]).tolist() == [0, 0, 30, 18]  # the smallest stops at tenfold
    pool = np.concatenate([cells, cells[copies]])
    kept = samplers.undersample(pool, target, rng(0))
    assert np.bincount(pool[kept]).tolist() == [50, 50, 50, 20, 50]
    assert len(set(kept)) == len(kept)


@given(cell_sizes, st.integers(8, 40), st.integers(0, 99))
def test_every_batch_holds_every_cell(sizes, batch_size, seed):
    cells = cells_of(sizes)
    plan = samplers.stratified(cells, batch_size, rng(seed))
    for batch in plan.reshape(-1, min(batch_size, len(cells))):
        assert set(cells[batch]) == set(cells)
    assert np.array_equal(plan, samplers.stratified(cells, batch_size, rng(seed)))


def test_a_batch_too_small_for_the_cells_is_refused():
    with pytest.raises(InputError, match="cannot hold all 3 cells"):
        samplers.stratified(cells_of([5, 5, 5]), 2, rng(0))


@given(
    st.lists(st.floats(0, 50), min_size=1, max_size=60).filter(lambda w: sum(w) > 1),
    st.integers(0, 99),
)
def test_weighted_draws_are_within_one_of_their_expectation(weights, seed):
    weights = np.array(weights)
    drawn = np.bincount(samplers.weighted(weights, rng(seed)), minlength=len(weights))
    assert np.abs(drawn - len(weights) * weights / weights.sum()).max() < 1 + 1e-9


@given(cell_sizes)
def test_balancing_weights_give_cells_equal_totals(sizes):
    cells = cells_of(sizes)
    totals = np.bincount(cells, samplers.balancing_weights(cells))
    assert totals == pytest.approx([len(cells) / len(sizes)] * len(sizes))


def test_density_weights_match_a_case_worked_by_hand():
    # Latent 1: bins of width 1 hold 3 and 1 faces, so densities are 0.75 and 0.25. With 0.25
    # added and inverted: 1, 1, 1, 2, or 0.2, 0.2, 0.2, 0.4. Latent 2 is even: 0.25 each.
    # The maxima 0.25, 0.25, 0.25, 0.4 sum to 1.15.
    latents = np.array([[0, 0], [0, 0], [0, 4], [2, 4]], float)
    weights = histogram_weights(latents, bins=2, smoothing=0.25)
    assert weights == pytest.approx(np.array([0.25, 0.25, 0.25, 0.4]) / 1.15)
    assert samplers.effective_size(weights) == pytest.approx(1.15**2 / (3 * 0.25**2 + 0.4**2))


@given(st.integers(0, 99), st.integers(2, 200))
def test_density_weights_match_numpys_histograms(seed, count):
    latents, expected = rng(seed).normal(size=(count, 3)) * [0.01, 1, 30], []
    for column in latents.T:
        density, edges = np.histogram(column, 10, density=True)
        rarity = 1 / (density + 0.001)[np.digitize(column, edges[1:-1])]
        expected.append(rarity / rarity.sum())
    expected = np.max(expected, axis=0)
    assert histogram_weights(latents) == pytest.approx(expected / expected.sum())


def test_a_constant_latent_changes_nothing():
    varied = rng(0).normal(size=(50, 1))
    both = np.hstack([varied, np.full((50, 1), 3.0)])
    assert histogram_weights(both) == pytest.approx(histogram_weights(varied))
    assert histogram_weights(np.zeros((4, 2))).tolist() == [0.25] * 4
    assert histogram_weights(np.ones((1, 2))).tolist() == [1.0]


@pytest.mark.parametrize("channels", [1, 3])
def test_augmentation_varies_only_the_faces_that_it_should(channels):
    crops = np.stack([face(0)[..., :channels]] * 3)
    changed = augment(crops, rng(0), np.array([0.0, 1.0, 1.0]))
    assert np.array_equal(changed[0], crops[0])
    assert len({each.tobytes() for each in changed}) == 3
