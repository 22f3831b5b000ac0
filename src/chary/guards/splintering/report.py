"""The splintering guard's result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chary.guards.splintering.accuracy import Accuracy, accuracy
from chary.guards.splintering.cautious import cautious_plan
from chary.guards.splintering.findings import Finding, findings
from chary.guards.splintering.gap import measure
from chary.guards.splintering.learning import label_spread
from chary.model.belief import Belief, require_belief
from chary.model.caution import quantile
from chary.model.display import Displayed
from chary.model.problem import Problem


@dataclass(frozen=True)
class Weight:
    """What one typical change in a term (a standard deviation, or half of a switch's step) adds to the reward."""

    name: str
    mean: float
    spread: float


@dataclass(frozen=True)
class Splintering(Displayed):
    gap: float  # The expected return that knowing the true hypothesis would add
    relative_gap: float  # Its share of the gap plus the predicted gain
    gain: float  # The predicted gain of optimising the mean reward, over the baseline
    gain_lower_bound: float  # That plan gains at least this much, with probability 0.95 under the belief
    baseline: str
    unexplained: float | None  # The share of the labels' variance, within a group, that no hypothesis explains
    accuracy: Accuracy | None
    weights: Sequence[Weight]  # Largest first
    findings: Sequence[Finding]  # Most serious first


def splintering(problem: Problem, belief: Belief) -> Splintering:
    """Do the labels pin the reward down where it is optimised, and if not, what came apart?"""
    require_belief(belief)
    problem, belief = belief.bind(problem)
    gap, naive = measure(problem, belief), cautious_plan(problem, belief, "mean")
    units = belief.spreads if belief.spreads.any() or not problem.n_rows else problem.features.std(axis=0)
    effects, doubts = belief.mean * units, np.linalg.norm(belief.deviations, axis=0) * units
    order = np.argsort(-np.abs(effects) - 1e-6 * doubts, kind="stable")
    learned = belief.noise and belief.evidence and len(belief.evidence) > 3
    return Splintering(
        gap=gap.gap,
        relative_gap=gap.relative,
        gain=float(belief.probabilities @ naive.gains),
        gain_lower_bound=quantile(naive.gains, belief.probabilities, 0.05),
        baseline=naive.baseline,
        unexplained=(belief.noise / label_spread(problem, belief)) ** 2 if learned else None,
        accuracy=accuracy(belief),
        weights=[Weight(problem.feature_names[at], float(effects[at]), float(doubts[at])) for at in order],
        findings=findings(problem, belief),
    )
