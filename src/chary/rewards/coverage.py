"""No credit beyond the labels.

Doubt about weights does not cover this: a linear belief is sure that fifty times the largest labelled dose is fifty
times as good. So each term has a range that the labels vouch for, and trust fades to nothing a little past it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

# Our own choices
STRAYS = 0.002  # The share of items like the labelled ones that would fall outside the ranges, were terms Gaussian
FADE = 2.0  # Trust then falls from 1 to 0 over this many of the labelled items' standard deviations.
SLOWEST_FADE = 4.0  # A term fades up to this many times more slowly, as it matters less than the others together.
MIN_ITEMS = 4
SOFT_EDGE = 0.02  # Of a bounded scale's range. Scores bend within this of its ends, so that they keep their order.


@dataclass(frozen=True, eq=False)
class Coverage:
    low: np.ndarray  # [T]
    high: np.ndarray  # [T]
    fade: np.ndarray  # [T]; 0 for a term that is not watched
    worst: float  # The lowest mean reward of a labelled item, less the average one's

    def excess(self, values: np.ndarray) -> np.ndarray:
        """[n,T]: how far each term lies outside its range, in fades."""
        beyond = np.maximum(np.maximum(self.low - values, values - self.high), 0)
        return beyond / np.where(self.fade > 0, self.fade, np.inf)

    def distrust(self, values: np.ndarray) -> np.ndarray:
        """[n]: 0 for an item that the labels cover, up to 1 for one far outside them."""
        low, high = self.limits(0)
        outside = np.flatnonzero(((values < low) | (values > high)).any(axis=1))
        distrust = np.zeros(len(values))
        distrust[outside] = np.minimum(self.excess(values[outside]).max(axis=1, initial=0), 1)
        return distrust

    def limits(self, fades: float) -> tuple[np.ndarray, np.ndarray]:
        """The ranges, widened by so many fades."""
        margin = np.where(self.fade > 0, fades * self.fade, np.inf)
        return self.low - margin, self.high + margin


def coverage_of(items: np.ndarray, stakes: np.ndarray, rewards: np.ndarray) -> Coverage | None:
    """From the terms [n,T] and mean rewards [n] of the labelled items. Each range is a prediction interval.

    `stakes` [T] holds how much a typical change in each term may be worth, or 0 for one that is not to be watched.
    """
    watched = stakes > 0
    if len(items) < MIN_ITEMS or not watched.any():
        return None
    mean, spread = items.mean(axis=0), items.std(axis=0, ddof=1)
    reach = -special.stdtrit(len(items) - 1, STRAYS / 2 / watched.sum()) * spread * np.sqrt(1 + 1 / len(items))
    return Coverage(
        low=np.minimum(items.min(axis=0), mean - reach),
        high=np.maximum(items.max(axis=0), mean + reach),
        fade=FADE
        * spread
        * watched
        * np.linalg.norm(stakes)
        / np.maximum(stakes, np.linalg.norm(stakes) / SLOWEST_FADE),
        worst=float(rewards.min()),
    )


def bounds_of(ratings: np.ndarray) -> tuple[float | None, float | None]:
    """The ends of the ratings' scale. A scale of whole numbers or of probabilities has two, and so has a pile-up."""
    if len(ratings) < MIN_ITEMS or not np.ptp(ratings):
        return None, None
    low, high = float(ratings.min()), float(ratings.max())
    if low >= 0 and high <= 1:
        return 0.0, 1.0
    if (ratings == ratings.round()).all():
        return low, high
    return low if (ratings == low).sum() > 2 else None, high if (ratings == high).sum() > 2 else None


def within_bounds(scores: np.ndarray, bounds: tuple[float | None, float | None], spread: float) -> np.ndarray:
    """The scores, bent so that none passes either end of the scale. `spread` stands in for a range with one end."""
    low, high = bounds
    edge = SOFT_EDGE * (spread if low is None or high is None else high - low)
    for bound, sign in ((low, -1), (high, 1)):
        if bound is not None and edge:
            over = np.maximum(sign * (scores - bound) + edge, 0)
            scores = np.where(over > 0, bound - sign * edge**2 / (edge + over), scores)
    return scores
