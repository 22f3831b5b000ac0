"""What each kind of label says about a reward, whatever the prior.

The algebra is done on u = w/σ, the weights in units of the labels' noise. There a rating's likelihood is Gaussian, and
each other kind's is replaced by a Gaussian that has the same effect (expectation propagation; Minka, 2001).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from chary.rewards.labels import Kind, Labels


class LogLikelihood(NamedTuple):
    """With t = 1/σ, it is freedom·log t − t²·squares/2 + u·(t·rated + compared) − u·gram·u/2."""

    gram: np.ndarray  # [T,T]
    rated: np.ndarray  # [T]
    compared: np.ndarray  # [T]
    squares: float
    freedom: float

    def tempered(self, factor: float) -> "LogLikelihood":
        return LogLikelihood._make(factor * part for part in self)

    def plus(self, other: "LogLikelihood") -> "LogLikelihood":
        return LogLikelihood._make(own + others for own, others in zip(self, other, strict=True))  # type: ignore[operator]


class Standardised(NamedTuple):
    labels: Labels  # With ratings of mean 0 and variance 1
    level: float
    unit: float


def standardised(labels: Labels) -> Standardised:
    rated = labels.rated
    if not rated.any():
        return Standardised(labels, 0.0, 1.0)
    ratings = labels.values[rated]
    level = float(np.average(ratings, weights=labels.weights[rated]))
    if np.ptp(ratings) <= 1e-13 * abs(level):  # They differ only by rounding.
        return Standardised(replace(labels, values=np.where(rated, 0.0, labels.values)), level, 1.0)
    unit = float(np.sqrt(np.average((ratings - level) ** 2, weights=labels.weights[rated])))
    values = np.where(rated, (labels.values - level) / unit, labels.values)
    return Standardised(replace(labels, values=values), level, unit)


def of_ratings(x: np.ndarray, values: np.ndarray, weights: np.ndarray) -> LogLikelihood:
    """A rating is a free intercept, plus the reward of its terms x [L,T], plus Gaussian noise."""
    total = weights.sum()
    shares = weights / (total or 1)
    rows = (x - shares @ x) * np.sqrt(weights)[:, None]
    targets = (values - shares @ values) * np.sqrt(weights)
    return LogLikelihood(rows.T @ rows, targets @ rows, np.zeros(x.shape[1]), targets @ targets, max(total - 1, 0))


def comparison_log_probability(margin: np.ndarray) -> np.ndarray:
    """Each side is seen with noise, so a margin of m times the noise wins with probability Φ(m/√2) (Thurstone)."""
    return special.log_ndtr(margin / np.sqrt(2))


def of_comparison(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the negated curvature, in the mean, of log E Φ(m) for a margin m ~ N(mean, variance)."""
    spread = np.sqrt(1 + variance)
    z = mean / spread
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))  # φ(z)/Φ(z), without underflow
    return hazard / spread, hazard * (z + hazard) / spread**2


# The kinds whose likelihood is not Gaussian
DERIVATIVES: dict[Kind, Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    Kind.COMPARISON: of_comparison,
}
