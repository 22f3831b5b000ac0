"""Has the true value fallen? A test that may be repeated as labels come, with one false rate for the whole run.

At each of a fixed list of counts, recent stretches of labels are set against the stretches just before them. The bar
is the largest such drop that runs with no trend show, which is found by resampling the labels themselves, so it holds
for skewed and binary ones too. This scan statistic is chary's own.
"""

from functools import lru_cache

import numpy as np

FIRST_LOOK = 12
LOOK_GROWTH = 1.05
SHORTEST, STRETCH_GROWTH = 4, 1.5
WORTH_RESAMPLING = 2.5  # Standard errors. The bar is above this in a run of any use.
RESAMPLES = 500
RESAMPLED_CELLS = 2**20  # At once


def has_fallen(values: np.ndarray, weights: np.ndarray, seen: int, most: int, false_rate: float) -> bool:
    """Whether any look since the last call shows a sure fall.

    Args:
        values: [n] independent observations, in order of time.
        weights: [n]: what each stands for.
        seen: How many there were at the last call.
        most: How many there can ever be.
        false_rate: The probability that a run whose value never falls raises the alarm at any look.
    """
    tests = _tests(max(most, len(values)))
    due = tests[:, (tests[2] > seen) & (tests[2] <= len(values))]
    if not due.size or (drop := _largest_drop(values[None], weights[None], due)[0]) < WORTH_RESAMPLING:
        return False
    rng = np.random.default_rng(0)
    at_once = max(RESAMPLED_CELLS // max(tests.shape[1], tests.max()), 1)
    as_large = 0
    for done in range(0, RESAMPLES, at_once):
        drawn = rng.integers(len(values), size=(min(at_once, RESAMPLES - done), tests.max()))
        as_large += np.sum(_largest_drop(values[drawn], weights[drawn], tests) >= drop)
    return bool(as_large + 1 <= false_rate * (RESAMPLES + 1))


@lru_cache(maxsize=4)
def _tests(most: int) -> np.ndarray:
    """[3,M]: where each earlier stretch starts, where the recent one does, and where that ends."""
    lengths = _growing(SHORTEST, STRETCH_GROWTH, most)
    tests = {
        (max(end - recent - earlier, 0), end - recent, end)
        for end in _growing(FIRST_LOOK, LOOK_GROWTH, most)
        for recent in lengths
        for earlier in lengths
        if end - recent >= SHORTEST
    }
    return np.array(sorted(tests), int).reshape(-1, 3).T


def _growing(first: int, growth: float, most: int) -> list[int]:
    counts = [first]
    while counts[-1] < most:
        counts.append(max(round(counts[-1] * growth), counts[-1] + 1))
    return [min(count, most) for count in counts if first <= most]


def _largest_drop(values: np.ndarray, weights: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """[R], in standard errors, for runs [R,n]. The noise comes from neighbours' differences, which a trend spares."""
    start, middle, end = tests
    values = values - values.mean(axis=1, keepdims=True)
    steps = np.diff(values, axis=1, prepend=values[:, :1]) ** 2 / 2
    mass, squares, total, jitter = (
        np.pad(part.cumsum(axis=1), ((0, 0), (1, 0))) for part in (weights, weights**2, weights * values, steps)
    )
    drop, inflation = np.zeros((2, len(values), len(end)))
    for sign, low, high in ((1, start, middle), (-1, middle, end)):
        size = mass[:, high] - mass[:, low]
        drop += sign * (total[:, high] - total[:, low]) / size
        inflation += (squares[:, high] - squares[:, low]) / size**2
    nearby = (jitter[:, end] - jitter[:, start + 1]) / (end - start - 1)
    variance = np.maximum(nearby, jitter[:, end] / (end - 1)) * inflation
    return (drop / np.sqrt(np.where(variance > 0, variance, np.inf))).max(axis=1)
