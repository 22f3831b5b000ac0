"""Pairs of features that are rival explanations of the labels, and whether they part under optimisation.

The thresholds are our own, set on the planted splits of benchmarks/planted.py.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from chary.problems.mdp import MDP
from chary.rewards.binding import Binding
from chary.rewards.labels import Labels
from chary.rewards.likelihoods import standardised
from chary.rewards.raters import corrected
from chary.rewards.terms import PROPOSED

MIN_LABELS = 5
MIN_UNLABELLED = 10  # With fewer unlabelled candidates, the labelled ones stand in for the deployment distribution.
TOGETHER = 0.6  # The least correlation in the labels
TWINS = 0.9  # The least correlation, both there and in deployment, of two that still agree
OPEN = 0.05  # Twins are rivals only while the variance of their difference is this share of their joint effect squared.
NEEDED = 7  # The belief needs a pair whose joint effect, squared, is this many times its variance.
NEARLY_BEST = 0.8  # Or else each alone tracks the labels this well, as a share of the best term,
SURE = 3  # and by this many standard errors.
APART = 1.8  # How many times more the two must disagree in deployment than in the labels, in variance
FALSE_ALARMS = 0.02  # Over all pairs
LEAST_FREEDOM = 20  # A world's deployment distribution is exact, however few rows it favours.
NEGLIGIBLE = 1e-3  # Of the largest variance among given hypotheses
SHORTLIST = 24


class Pair(NamedTuple):
    a: int
    b: int
    contrast: np.ndarray  # [K]: how much each hypothesis leans to a rather than b
    residual: np.ndarray  # On the deployment rows: b, less what a predicts of it
    parts: bool
    twins: bool
    story: str


def rival_pairs(binding: Binding) -> list[Pair]:
    """Those that part come first."""
    belief = binding.belief
    plain = np.flatnonzero([term.kind not in (*PROPOSED, "defined") for term in belief.terms])
    plain = plain[belief.weights[:, plain].any(axis=0)]
    is_world = isinstance(binding.problem, MDP)
    if belief.evidence is None or belief.names:
        return _among_hypotheses(binding, plain, is_world)
    if len(belief.evidence) < MIN_LABELS or len(plain) < 2:
        return []
    return _among_labels(binding, belief.evidence, plain, is_world)


def _among_labels(binding: Binding, labels: Labels, plain: np.ndarray, is_world: bool) -> list[Pair]:
    belief = binding.belief
    # Like is set beside like: ratings see whole values, and comparisons only differences within a group.
    by_rating = labels.mostly_rated
    labels = standardised(corrected(labels).take(np.flatnonzero(labels.rated == by_rating))).labels
    shares = labels.weights / labels.weights.sum()
    x = labels.design @ labels.features[:, plain]
    if by_rating:
        x -= shares @ x
    size = np.sqrt(shares @ x**2)
    size = np.where(size > 1e-9 * belief.spreads[plain], size, np.inf)
    x /= size
    n_labels = 1 / (shares @ shares)
    correlations = (x.T * shares) @ x
    tracks = np.abs((labels.values * shares) @ x)
    best_track = tracks.max()
    paired = np.flatnonzero((np.abs(correlations) >= TOGETHER).sum(axis=1) > 1)
    plain, size, tracks = plain[paired], size[paired], tracks[paired]
    correlations = correlations[np.ix_(paired, paired)]
    a, b = np.nonzero(np.triu(np.abs(correlations) >= TOGETHER, 1))
    before = correlations[a, b]
    sign = np.sign(before)

    # Do they matter?
    effects = belief.weights[:, plain] * belief.spreads[plain]
    mean = belief.probabilities @ effects
    covariance = ((effects - mean).T * belief.probabilities) @ (effects - mean)
    joint = mean[a] + sign * mean[b]
    joint_variance = _variance_of_sum(covariance, a, b, sign)
    lean_variance = _variance_of_sum(covariance, a, b, -sign)
    weaker = np.minimum(tracks[a], tracks[b])
    fisher_z_squared = np.arctanh(np.minimum(weaker, 0.999)) ** 2 * (n_labels - 3)
    matter = (joint**2 > NEEDED * joint_variance) | ((weaker > NEARLY_BEST * best_track) & (fisher_z_squared > SURE**2))

    # Do they part? Disagreement is the variance of their difference, which a mere widening of both must not inflate.
    values, weights = _in_deployment(binding, plain, by_rating, is_world)
    values /= size
    moments = (values.T * weights) @ values
    apart = _variance_of_sum(moments, a, b, -sign)
    widening = np.maximum(_variance_of_sum(moments, a, b, sign) / (2 + 2 * np.abs(before)), 1)
    ratio = apart / np.maximum(2 - 2 * np.abs(before), 1e-6) / widening
    p_value = special.fdtrc(max(1 / (weights @ weights), LEAST_FREEDOM), max(n_labels - 2, 1), ratio)
    parts = matter & (ratio >= APART) & (p_value * max(matter.sum(), 1) <= FALSE_ALARMS)
    after = moments[a, b] / np.sqrt(np.maximum(moments[a, a] * moments[b, b], 1e-300))
    twins = matter & ~parts & (np.minimum(np.abs(before), sign * after) >= TWINS) & (lean_variance > OPEN * joint**2)

    order = np.lexsort((-(joint**2), -lean_variance * apart * parts, ~parts))
    return [
        Pair(
            a=plain[a[at]],
            b=plain[b[at]],
            contrast=effects[:, a[at]] - sign[at] * effects[:, b[at]],
            residual=values[:, b[at]] - sign[at] * values[:, a[at]],
            parts=parts[at],
            twins=twins[at],
            story=f"each explain the labels, where they go together (correlation {before[at]:+.2f}). "
            f"Where optimising can lead they come apart ({after[at]:+.2f})",
        )
        for at in order[(parts | twins)[order]][:SHORTLIST]
    ]


def _variance_of_sum(moments: np.ndarray, a: np.ndarray, b: np.ndarray, sign: np.ndarray) -> np.ndarray:
    """Of a + sign·b, for each pair."""
    return np.maximum(moments[a, a] + moments[b, b] + 2 * sign * moments[a, b], 0)


def _in_deployment(
    binding: Binding, terms: np.ndarray, by_rating: bool, is_world: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The terms on the deployment rows, centred as the labels were, and the share of each row."""
    problem = binding.problem
    rows, shares = binding.deployment[:2]
    values = problem.features[np.ix_(problem.row_state[rows] if problem.per_state else rows, terms)]
    if not is_world:
        unlabelled = ~np.isin(rows, binding.labelled_rows)
        if unlabelled.sum() >= MIN_UNLABELLED:
            shares = shares * unlabelled / (shares @ unlabelled)
    if not by_rating:  # Each side of a pair is half their difference from the middle.
        return 2 * (values - problem.alternatives(rows, shares)[:, terms]), shares
    # In a world, a shift of the mean changes returns too.
    return values - (binding.belief.centre[terms] if is_world else shares @ values), shares


def _among_hypotheses(binding: Binding, plain: np.ndarray, is_world: bool) -> list[Pair]:
    """With hypotheses given, rivals are the features that they trade for one another."""
    problem, belief = binding.problem, binding.belief
    rows, shares = binding.deployment[:2]
    values = (problem.row_features(rows) - problem.alternatives(rows, shares))[:, plain]
    size = np.sqrt(shares @ values**2)
    values /= np.where(size > 0, size, np.inf)
    after = (values.T * shares) @ values
    effects = belief.weights[:, plain] * size
    deviations = belief.deviations[:, plain] * size
    covariance = deviations.T @ deviations
    variance = np.diag(covariance)
    # Bare weights are taken for a sample, in which a slight correlation may be an accident.
    least_correlation = 0.0 if belief.names else min(SURE / np.sqrt(len(effects)), 0.5)
    traded = covariance < -least_correlation * np.sqrt(np.outer(variance, variance))
    doubtful = variance > NEGLIGIBLE * variance.max(initial=0)
    a, b = np.nonzero(np.triu(traded & np.outer(doubtful, doubtful), 1))
    order = np.argsort(covariance[a, b] * (1 + NEGLIGIBLE - after[a, b]))[:SHORTLIST]
    return [
        Pair(
            a=plain[first],
            b=plain[second],
            contrast=effects[:, first] - effects[:, second],
            residual=values[:, second] - values[:, first],
            parts=after[first, second] < TWINS or is_world,  # A policy may seek out the few states where they differ.
            twins=after[first, second] >= TWINS,
            story="are rivals among the likely hypotheses. "
            f"Where optimising can lead they come apart (correlation {after[first, second]:+.2f})",
        )
        for first, second in zip(a[order], b[order], strict=True)
    ]
