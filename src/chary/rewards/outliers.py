"""Values that are off their scale altogether, such as a rating of 55 among ones to fives. The rules are our own."""

import numpy as np

MIN_VALUES = 10  # Fewer show no scale.
# Slips are rare, and seldom the same. More than these are real answers, however far out they lie.
MAX_WILD_SHARE, ALWAYS_FEW, MAX_RECURRENCES = 0.05, 2, 2
LABEL_REACH = 1.5  # A wild label lies this many ranges beyond the rest, so 11 is wild among ones to fives.
FILLED = 0.25  # The rest show a scale only if their middle 80% spans this share of their range,
MAX_STEPS = 10  # or if they are whole numbers over at most this range.
MISTYPED = 5  # A digit too many makes a value over this many times the largest real one, and that may recur.
CELL_TAIL = 0.02  # A column's bulk leaves out this share at each end.
CELL_REACH = 20  # Features have longer tails than ratings, so a wild cell lies this many bulks beyond it.
CELL_SAMPLE = 2000  # Rows enough to find the bulk


def wild_labels(ratings: np.ndarray) -> np.ndarray:
    """[L] flags. The long tail of a skewed scale is not wild, and nor is anything on a scale from 0 to 1."""
    wild = np.zeros(len(ratings), bool)
    if len(ratings) < MIN_VALUES or (ratings.min() >= 0 and ratings.max() <= 1):
        return wild
    order = np.argsort(np.abs(ratings - np.median(ratings)), kind="stable")
    ordered = ratings[order]
    low, high = np.minimum.accumulate(ordered)[:-1], np.maximum.accumulate(ordered)[:-1]
    leaps = (high > low) & (np.maximum(ordered[1:] - high, low - ordered[1:]) >= LABEL_REACH * (high - low))
    for count in 1 + np.flatnonzero(leaps):
        rest = ordered[:count]
        is_stepped = np.ptp(rest) <= MAX_STEPS and (rest == rest.round()).all()
        is_filled = np.ptp(np.quantile(rest, [0.1, 0.9])) >= FILLED * np.ptp(rest)
        if (is_stepped or is_filled) and _could_be_slips(ordered[count:], rest):
            wild[order[count:]] = True
            break
    return wild


def _could_be_slips(far: np.ndarray, rest: np.ndarray) -> bool:
    """A 5 among ones and twos is on a usual scale. So is a 0 among nineties, once it recurs."""
    count = len(far) + len(rest)
    if len(far) > min(max(MAX_WILD_SHARE * count, ALWAYS_FEW), count / MIN_VALUES):
        return False
    usual = np.arange(MAX_STEPS + 1)
    if np.isin(far, usual).all() and np.isin(rest, usual).all() and rest.max() > 1:
        return False
    is_mistyped = np.abs(far).min() > MISTYPED * np.abs(rest).max()
    return bool(is_mistyped or np.unique(far, return_counts=True)[1].max() <= MAX_RECURRENCES)


def fences(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of values [n,D]: the least and the most that is not wild."""
    endless = np.full(values.shape[1], np.inf)
    ordered = np.sort(values[:: 1 + len(values) // CELL_SAMPLE], axis=0)  # Undefined values go last.
    counts = (~np.isnan(ordered)).sum(axis=0)
    if not (counts >= MIN_VALUES).any():
        return -endless, endless
    tail = np.ceil(CELL_TAIL * counts).astype(int)
    low, high = np.take_along_axis(ordered, np.stack([tail, counts - 1 - tail]), axis=0)
    reach = CELL_REACH * (high - low)
    known = (counts >= MIN_VALUES) & (high > low)
    return np.where(known, low - reach, -endless), np.where(known, high + reach, endless)
