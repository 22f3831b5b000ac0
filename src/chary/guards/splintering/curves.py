"""The true value along an axis, and the gain from one end of it to the other, measured from labels."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from chary.display import Displayed
from chary.evidence.estimates import ROUNDING, Estimates, Interval
from chary.evidence.policies import kl_of_best_of
from chary.evidence.predictions import Block, cross_fitted
from chary.guards.splintering.axes import Axis
from chary.guards.splintering.observations import Observations, categories
from chary.problems.problem import Problem, mean_where_defined

TAIL = 0.05  # A verdict's bounds are one-sided, at 95%.
POWER = 0.8  # The usual probability of settling a question that a number of labels is planned for
# These are our own choices, tried on the tables of benchmarks/verdicts.py.
MIN_PICKS = 8  # Labelled picks, for a bound
FIRST_BATCH = 40  # Labels: enough to put that many on the picks, when they are drawn for the purpose
WORTH_FINDING = 0.2  # The least gain to plan labels for, in their standard deviations: Cohen's small effect
MAX_WANTED = 1000
RANK_POWERS = (1, 2, 4, 12)  # Of a row's percentile, as covariates: the higher ones single out the very top.
KNOTS = 5  # Of the spline over steps


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(Displayed):
    """What `measure` gives. A point with too few labels has an endless interval, and its value is only a guess."""

    at: np.ndarray  # [P]: each n, or each value of the column
    score: np.ndarray  # [P]: the mean of the score that was optimised
    value: np.ndarray  # [P]: the true mean
    low: np.ndarray  # [P]
    high: np.ndarray  # [P]
    best: object  # The point of greatest value, among those that were measured
    falls: bool  # Whether the last point is surely below the peak
    axis: str  # "n", or the column's name
    ordered: bool  # False for systems
    kl: np.ndarray | None  # [P], for best-of-n: how far each n strays from the base policy, at most, in nats
    score_name: str
    unit: str  # "rating" or "win rate"
    confidence: float
    labels: int  # How many items measured it
    notes: tuple[str, ...]  # Which labels did not, and why

    def point(self, at: object) -> str:
        """Such as "n = 8" or "step 200"."""
        return f"{self.axis} {at}" if self.kl is None else f"n = {at}"


@dataclass(frozen=True, kw_only=True)
class MeasuredGain:
    """What optimising really adds. Each bound holds on its own side, at 95%."""

    of: str  # Such as "the best of 8 by judge"
    over: str  # Such as "a random pick"
    value: float | None
    low: float | None  # None where too few labels lie where optimising goes
    high: float | None
    labelled_picks: int
    picks: int  # How many the table has. Both are effective counts.
    labels_wanted: int  # About how many more, drawn at random, would settle whether it is above 0


class Measurement:
    """The estimates along an axis.

    Args:
        table: The candidates.
        axis: The policies.
        scores: [N], which were optimised.
        score_name: For messages.
        observed: The labels.
        instability: How far the scores are themselves an accident of those labels, from 0 to 1. Two labels that each
            choose the other's picks err together, which can double the variance.
    """

    def __init__(
        self,
        table: Problem,
        axis: Axis,
        scores: np.ndarray,
        score_name: str,
        observed: Observations,
        instability: float = 0.0,
    ) -> None:
        self.table = table
        self.axis = axis
        self.score_name = score_name
        self.observed = observed
        self.scores = np.where(np.isnan(scores), np.nanmin(scores), scores)
        self.mean_scores = axis.policies @ self.scores
        predictions = cross_fitted(_covariates(table, axis, self.scores), table.row_state, observed.every)
        self._worst_residual = float((observed.every.values - predictions[observed.every.rows]).min(initial=0))
        self.estimates = Estimates(axis.policies, table.row_state, observed.sample, predictions, 1 + instability)
        # What optimising leads to, and what it starts from, as mixtures of the policies
        count = len(axis.at)
        self.end = count - 1 if axis.ordered else int(np.argmax(self.mean_scores))
        self.start = np.eye(1, count)[0] if axis.ordered else np.full(count, 1 / count)

    def curve(self, confidence: float = 1 - TAIL) -> Curve:
        axis, values = self.axis, self.estimates.values
        tail = (1 - confidence) / 2
        margins = np.array([self.estimates.of_policy(point).margin(tail) for point in range(len(values))])
        measured = np.isfinite(margins)
        labels = self.observed.every.values
        values = np.where(np.abs(values) < ROUNDING * np.abs(labels).max(initial=0), 0, values)
        limits = (0, 1) if set(labels.tolist()) == {0, 1} else (-np.inf, np.inf)
        return Curve(
            at=axis.at,
            score=self.mean_scores,
            value=values.clip(*limits),
            low=np.where(measured, (values - margins).clip(*limits), -np.inf),
            high=np.where(measured, (values + margins).clip(*limits), np.inf),
            best=axis.at.tolist()[np.argmax(np.where(measured, values, -np.inf))] if measured.any() else None,
            falls=axis.ordered and self.estimates.falls(1 - confidence),
            axis=axis.name,
            ordered=axis.ordered,
            kl=kl_of_best_of(axis.at) if axis.levels is None else None,
            score_name=self.score_name,
            unit=self.observed.unit,
            confidence=confidence,
            labels=len(np.unique(self.observed.sample.rows)),
            notes=tuple(self.observed.notes),
        )

    def gain(self, *, covered: bool = True) -> MeasuredGain:
        """There is no bound unless the picks are `covered`: like some labelled candidates."""
        axis, estimates = self.axis, self.estimates
        gain = estimates.of(np.eye(1, len(axis.at), self.end)[0] - self.start)
        picks = round(float(estimates.effective[self.end]))
        bounded = covered and picks >= MIN_PICKS and np.isfinite(gain.error)
        low = gain.value - gain.margin(TAIL) - estimates.unseen_harm(self.end, self._worst_residual)
        high = gain.value + gain.margin(TAIL)
        settled = bounded and (low > 0 or high <= 0)
        available = round(1 / axis.policies[[self.end]].power(2).sum())
        if axis.levels is None:
            of, over = f"the best of {axis.at[self.end]} by {self.score_name}", "a random pick"
        elif axis.ordered:
            around = "the stretch around " if axis.pooled else ""
            of, over = (f"{around}{axis.name} {axis.at[point]}" for point in (self.end, 0))
        else:
            of, over = f"{axis.at[self.end]}, which {self.score_name} ranks first,", f"the average {axis.name}"
        return MeasuredGain(
            of=of,
            over=over,
            value=gain.value if picks else None,
            low=float(low) if bounded else None,
            high=float(high) if bounded else None,
            labelled_picks=picks,
            picks=available,
            labels_wanted=0 if settled or available < MIN_PICKS else self._labels_wanted(gain, bounded),
        )

    def _labels_wanted(self, gain: Interval, bounded: bool) -> int:
        every, sample = self.observed.every, self.observed.sample
        wanted = float(FIRST_BATCH)
        if self.axis.levels is not None:
            wanted = max(wanted, 1.5 * MIN_PICKS * len(self.axis.at))
        if bounded:
            effect = max(abs(gain.value), WORTH_FINDING * every.values.std(), 1e-300)
            growth = (gain.error * (special.ndtri(1 - TAIL) + special.ndtri(POWER)) / effect) ** 2
            wanted = max(len(sample.rows) * (growth - 1), FIRST_BATCH / 2)
        unlabelled = self.table.n_rows - len(np.unique(every.rows))
        return min(10 * math.ceil(min(wanted, MAX_WANTED) / 10), unlabelled)


def _covariates(table: Problem, axis: Axis, scores: np.ndarray) -> list[Block]:
    """What may predict a label: the row's standing, its features, its kind, and where it lies along the axis."""
    percentiles = axis.standing.percentile
    features = table.features
    if table.undefined().any():
        features = np.where(np.isnan(features), mean_where_defined(features), features)
    group_scores = (np.bincount(table.row_state, scores) / table.sizes)[table.row_state]
    blocks: list[Block] = [np.column_stack([scores, group_scores, *(percentiles**power for power in RANK_POWERS)])]
    blocks.append(features)
    blocks += [_indicators(codes) for _, codes in categories(table)]
    if axis.levels is not None and axis.ordered:
        knots = np.linspace(0, len(axis.at) - 1, KNOTS + 1)[:-1]
        blocks.append(np.abs(axis.levels[:, None] - knots))
    elif axis.levels is not None and axis.name != table.roles.get("candidate"):
        blocks.append(_indicators(axis.levels))
    return blocks


def _indicators(codes: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
