"""Epoch plans: functions from labels, groups or weights and a random generator to row positions."""

import numpy as np

from fairface_tf.errors import InputError

PAPER_CELL_TARGET = 25_000
MOST_OVERSAMPLING = 10


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows, evenly spaced, since data sets are often sorted by class."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def weighted(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many draws as rows, each row in proportion to its weight.

    Systematic sampling: a row's count is its expected count rounded up or down, so equal weights
    visit every row once, where independent draws would miss a third of them.
    """
    order = rng.permutation(len(weights))
    edges = np.cumsum(weights[order], dtype=np.float64)
    points = (rng.random() + np.arange(len(weights))) * edges[-1] / len(weights)
    return rng.permutation(order[np.searchsorted(edges, points, "right").clip(max=len(order) - 1)])


def balancing_weights(cells: np.ndarray) -> np.ndarray:
    """Weights, with a mean of one, that give every cell the same total."""
    _, cell, sizes = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return len(cells) / (len(sizes) * sizes[cell])


def effective_size(weights: np.ndarray) -> float:
    """How many equally weighted rows would carry as much information (Kish)."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def cell_target(cells: np.ndarray) -> int:
    return min(PAPER_CELL_TARGET, int(np.median(np.unique(cells, return_counts=True)[1])))


def oversample(cells: np.ndarray, target: int, seed: int) -> np.ndarray:
    """The rows to copy so that small cells reach `target`, or ten times their size if less."""
    from imblearn.over_sampling import RandomOverSampler

    sizes = _sizes(cells)
    goals = {cell: min(target, MOST_OVERSAMPLING * n) for cell, n in sizes.items() if n < target}
    if not goals or len(sizes) < 2:
        return np.zeros(0, int)
    sampler = RandomOverSampler(sampling_strategy=goals, random_state=seed)
    return sampler.fit_resample(np.arange(len(cells))[:, None], cells)[0][len(cells) :, 0]


def undersample(cells: np.ndarray, target: int, rng: np.random.Generator) -> np.ndarray:
    """The rows to keep so that no cell is over `target`."""
    from imblearn.under_sampling import RandomUnderSampler

    sizes = _sizes(cells)
    if len(sizes) < 2:
        return rng.permutation(len(cells))[:target]
    goals = {cell: min(n, target) for cell, n in sizes.items()}
    sampler = RandomUnderSampler(sampling_strategy=goals, random_state=int(rng.integers(2**31)))
    return sampler.fit_resample(np.arange(len(cells))[:, None], cells)[0][:, 0]


def stratified(cells: np.ndarray, batch_size: int, rng: np.random.Generator) -> np.ndarray:
    """Whole batches that each hold every cell, in about the cells' proportions."""
    names, sizes = np.unique(cells, return_counts=True)
    if batch_size < len(names):
        raise InputError(f"A batch of {batch_size} cannot hold all {len(names)} cells; raise it.")
    batches = max(1, len(cells) // batch_size)
    rows = [rng.permutation(np.flatnonzero(cells == name)) for name in names]
    # Each cell first gives one row to each batch, repeating if it must; the rest fill up.
    seats = np.stack([np.resize(own, batches) for own in rows], axis=1)
    rest = rng.permutation(np.concatenate([own[batches:] for own in rows]))
    free = min(batch_size, int(sizes.sum())) - len(names)
    return np.hstack([seats, np.resize(rest, (batches, free))]).ravel()


def _sizes(cells: np.ndarray) -> dict[int, int]:
    names, sizes = np.unique(cells, return_counts=True)
    return dict(zip(names.tolist(), sizes.tolist(), strict=True))
