"""Which rows to label, so that one sample serves many policies, and with what probability each was drawn."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

BALANCING_ROUNDS = 12  # The policies' variances are within a few percent of each other by then.
MAX_BALANCED_ENTRIES = 2_000_000  # Past this, those rounds are run on a sample of the rows.


class Draw(NamedTuple):
    """In random order, so that the first few are a random sample too."""

    rows: np.ndarray  # [n], or [n,2] for pairs to compare
    probabilities: np.ndarray  # [n]


def importance(policies: sparse.csr_array) -> np.ndarray:
    """[N]: a weighted root mean square of the policies. The weights make each policy's estimate equally precise."""
    squares = policies.power(2)
    thinned = squares
    if squares.nnz > MAX_BALANCED_ENTRIES:
        share = MAX_BALANCED_ENTRIES / squares.nnz
        thinned = squares[:, np.random.default_rng(0).random(squares.shape[1]) < share]
    weights = np.ones(policies.shape[0])
    for _ in range(BALANCING_ROUNDS):
        variances = thinned @ (1 / np.maximum(np.sqrt(weights @ thinned), 1e-300))
        weights *= np.where(variances > 0, variances / variances.max(), 1)
        weights = np.maximum(weights / weights.max(), 1e-6)  # So that every policy keeps some say
    return np.sqrt(weights @ squares)


def draw_rows(weights: np.ndarray, size: int, strata: np.ndarray, rng: np.random.Generator) -> Draw:
    """Up to `size` distinct rows, in proportion to their weights, spread evenly over the order of `strata` [N]."""
    probabilities = _inclusion(weights, size)
    shuffled = rng.permutation(len(weights))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    rows = rng.permutation(order[_systematic(probabilities[order], rng)])
    return Draw(rows, probabilities[rows])


def draw_with_rivals(weights: np.ndarray, size: int, groups: np.ndarray, rng: np.random.Generator) -> Draw:
    """As `draw_rows`, but two from each of some groups. A hard prompt then cancels from the difference of the two."""
    open_groups = np.unique(groups[weights > 0])
    if size > 2 * len(open_groups) or not size:
        return draw_rows(weights, size, groups + weights / (2 * weights.max() or 1), rng)
    rows, probabilities = [], []
    count = math.ceil(size / 2)
    for group in rng.choice(open_groups, count, replace=False):
        low, high = np.searchsorted(groups, [group, group + 1])
        pair = draw_rows(weights[low:high], 2, weights[low:high], rng)
        rows.append(low + pair.rows)
        probabilities.append(pair.probabilities * count / len(open_groups))
    return Draw(np.concatenate(rows)[:size], np.concatenate(probabilities)[:size])


def draw_comparisons(weights: np.ndarray, size: int, groups: np.ndarray, rng: np.random.Generator) -> Draw:
    """One pair from each of some groups: a row in proportion to its weight, and a random rival, in random order."""
    open_groups = np.flatnonzero((np.bincount(groups) > 1) & (np.bincount(groups, weights) > 0))
    chosen = rng.choice(open_groups, min(size, len(open_groups)), replace=False)
    pairs, probabilities = np.empty((len(chosen), 2), int), np.empty(len(chosen))
    for at, group in enumerate(chosen):
        low, high = np.searchsorted(groups, [group, group + 1])
        shares = weights[low:high] / weights[low:high].sum()
        first = rng.choice(len(shares), p=shares)
        second = (first + rng.integers(1, len(shares))) % len(shares)
        pairs[at] = low + rng.permutation(np.array([first, second]))
        probabilities[at] = (shares[first] + shares[second]) / (len(shares) - 1) * len(chosen) / len(open_groups)
    return Draw(pairs, np.minimum(probabilities, 1))


def _inclusion(weights: np.ndarray, size: int) -> np.ndarray:
    """Probabilities that sum to `size`, and are in proportion to the weights but for those that reach 1."""
    if size >= np.count_nonzero(weights):
        return (weights > 0).astype(float)
    certain = np.zeros(len(weights), bool)
    while True:
        scaled = weights * (size - certain.sum()) / weights[~certain].sum()
        if not (scaled[~certain] > 1).any():
            return np.where(certain, 1.0, scaled)
        certain |= scaled > 1


def _systematic(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Places drawn at equal steps through the running total, from a random start (Madow, 1949)."""
    totals = np.cumsum(probabilities)
    return np.unique(np.searchsorted(totals, np.arange(rng.random(), totals[-1], 1.0), side="right"))
