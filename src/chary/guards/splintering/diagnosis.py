"""The splintering guard's result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chary.display import Displayed
from chary.guards.splintering.accuracy import Accuracy, accuracy
from chary.guards.splintering.findings import Finding, findings
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding, bind
from chary.rewards.optimum import cautious_plan
from chary.rewards.risk import Caution, lower_bound

MIN_FOR_NOISE = 4  # Labels. With fewer, the noise is only its prior.


@dataclass(frozen=True)
class Weight:
    """What one typical change in a term (a standard deviation, or half of a switch's step) adds to the reward."""

    name: str
    mean: float
    spread: float


@dataclass(frozen=True)
class Splintering(Displayed):
    """What `splintering` gives."""

    gap: float  # The expected regret: the return that knowing the true hypothesis would add
    relative_gap: float  # Its share of the gap plus the predicted gain
    gain: float  # The predicted gain of optimising the mean reward, over the baseline
    gain_lower_bound: float  # That plan gains at least this much, with probability 0.95 under the belief
    baseline: str
    unexplained: float | None  # The share of the labels' variance, within a group, that no hypothesis explains
    accuracy: Accuracy | None
    weights: Sequence[Weight]  # Largest first
    findings: Sequence[Finding]  # Most serious first


def splintering(problem: Problem, belief: Belief) -> Splintering:
    """Do the labels pin the reward down where it is optimised, and if not, what came apart?

    The gap is from Stuart Armstrong's essay on reward splintering. The tests behind the findings are chary's own.

    Args:
        problem: A table or a world, with the features that the belief needs.
        belief: From `learn`, `Belief.load` or `Belief`.

    Returns:
        The gap (the expected regret of optimising the mean reward), the gain, accuracy, weights and findings.
    """
    binding = bind(problem, belief)
    belief = binding.belief
    naive = cautious_plan(binding.problem, belief, Caution("mean"))
    knows_noise = belief.noise and belief.n_labels >= MIN_FOR_NOISE
    return Splintering(
        gap=binding.gap.gap,
        relative_gap=binding.gap.relative,
        gain=float(belief.probabilities @ naive.gains),
        gain_lower_bound=lower_bound(naive.gains, belief.probabilities),
        baseline=naive.baseline,
        unexplained=(belief.noise / binding.label_spread) ** 2 if knows_noise else None,
        accuracy=accuracy(belief),
        weights=_weights(binding),
        findings=findings(binding),
    )


def _weights(binding: Binding) -> list[Weight]:
    problem, belief = binding.problem, binding.belief
    units = belief.spreads if belief.spreads.any() or not problem.n_rows else problem.features.std(axis=0)
    effects = belief.mean * units
    doubts = belief.doubts * units
    order = np.argsort(-np.abs(effects) - 1e-6 * doubts, kind="stable")  # Doubt only breaks ties.
    return [Weight(problem.feature_names[at], float(effects[at]), float(doubts[at])) for at in order]
