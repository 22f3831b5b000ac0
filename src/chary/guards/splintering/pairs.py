"""Pairs of features that are rival explanations of the labels, and whether they part where the agent can go."""

from typing import NamedTuple

import numpy as np
from scipy import special

from chary.guards.splintering.ground import labelled_rows
from chary.guards.splintering.posterior import standardised
from chary.model.belief import Belief
from chary.model.labels import Labels
from chary.model.problem import Problem

TOGETHER = 0.6  # The least correlation in the labels
TWINS = 0.9
APART = 1.8  # How many times more the two must disagree in use than in the labels, in variance
FALSE_ALARMS = 0.02  # Over all pairs
SHORTLIST = 24


class Pair(NamedTuple):
    a: int
    b: int
    contrast: np.ndarray  # [K]: how much each hypothesis leans to a rather than b
    residual: np.ndarray  # On the open rows: b, less what a predicts of it
    parts: bool
    twins: bool
    story: str


def rival_pairs(problem: Problem, belief: Belief, rows: np.ndarray, attention: np.ndarray) -> list[Pair]:
    plain = np.array(
        [
            at
            for at, term in enumerate(belief.terms)
            if term.kind not in ("above", "product", "defined") and belief.weights[:, at].any()
        ],
        int,
    )
    if belief.evidence is None or belief.names:
        return _rival_hypotheses(problem, belief, plain, rows, attention)
    if len(belief.evidence) < 5 or len(plain) < 2:
        return []
    labels = belief.evidence
    # Like is set beside like: ratings see whole values, and comparisons only differences within a group.
    by_rating = 2 * labels.rated.sum() >= len(labels)
    labels = labels.take(np.flatnonzero(labels.rated == by_rating))
    x, y, shares = _centred(labels, plain, by_rating)
    size = np.sqrt(shares @ x**2)
    size = np.where(size > 1e-9 * belief.spreads[plain], size, np.inf)
    x, count = x / size, 1 / (shares @ shares)
    before, tracks = (x.T * shares) @ x, np.abs((y * shares) @ x)
    best, paired = tracks.max(), np.flatnonzero((np.abs(before) >= TOGETHER).sum(axis=1) > 1)
    plain, size, before, tracks = plain[paired], size[paired], before[np.ix_(paired, paired)], tracks[paired]
    values = problem.features[np.ix_(problem.row_state[rows] if problem.per_state else rows, plain)]
    if problem.is_table:
        fresh = ~np.isin(rows, labelled_rows(problem, belief))
        attention = attention * fresh / (attention @ fresh) if fresh.sum() >= 10 else attention
        values = values - (attention @ values if by_rating else problem.group_means[:, plain][problem.row_state[rows]])
    else:
        values = values - (belief.centre[plain] if by_rating else attention @ values)
    values = values / size * (1 if by_rating else 2)
    moments = (values.T * attention) @ values
    a, b = np.nonzero(np.triu(np.abs(before) >= TOGETHER, 1))
    link, sign = before[a, b], np.sign(before[a, b])
    effects = belief.weights[:, plain] * belief.spreads[plain]
    mean = belief.probabilities @ effects
    covariance = ((effects - mean).T * belief.probabilities) @ (effects - mean)
    joint = mean[a] + sign * mean[b]
    both, lean = (
        np.maximum(covariance[a, a] + covariance[b, b] + side * 2 * sign * covariance[a, b], 0) for side in (1, -1)
    )
    # They matter if the belief needs them, or if each alone tracks the labels about as well as anything does.
    weaker = np.minimum(tracks[a], tracks[b])
    matter = (joint**2 > 7 * both) | (
        (weaker > 0.8 * best) & (np.arctanh(np.minimum(weaker, 0.999)) ** 2 * (count - 3) > 9)
    )
    # Disagreement is the variance of their difference, which a mere widening of both must not inflate.
    apart, along = (moments[a, a] + moments[b, b] + side * 2 * sign * moments[a, b] for side in (-1, 1))
    ratio = (
        np.maximum(apart, 0) / np.maximum(2 - 2 * np.abs(link), 1e-6) / np.maximum(along / (2 + 2 * np.abs(link)), 1)
    )
    chance = special.fdtrc(max(1 / (attention @ attention), 20), max(count - 2, 1), ratio)
    parts = matter & (ratio >= APART) & (chance * max(matter.sum(), 1) <= FALSE_ALARMS)
    after = moments[a, b] / np.sqrt(np.maximum(moments[a, a] * moments[b, b], 1e-300))
    twins = matter & ~parts & (np.minimum(np.abs(link), sign * after) >= TWINS) & (lean > 0.05 * joint**2)
    order = np.lexsort((-(joint**2), -lean * apart * parts, ~parts))
    return [
        Pair(
            plain[a[at]],
            plain[b[at]],
            effects[:, a[at]] - sign[at] * effects[:, b[at]],
            values[:, b[at]] - sign[at] * values[:, a[at]],
            parts[at],
            twins[at],
            f"each explain the labels, where they go together (correlation {link[at]:+.2f}). "
            f"Where the agent can go they come apart ({after[at]:+.2f})",
        )
        for at in order[(parts | twins)[order]][:SHORTLIST]
    ]


def _centred(labels: Labels, plain: np.ndarray, by_rating: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each label's terms and target, and its share of the evidence."""
    x, shares = labels.design @ labels.features[:, plain], labels.weights / labels.weights.sum()
    return (x - shares @ x, standardised(labels)[0], shares) if by_rating else (x, np.ones(len(x)), shares)


def _rival_hypotheses(
    problem: Problem, belief: Belief, plain: np.ndarray, rows: np.ndarray, attention: np.ndarray
) -> list[Pair]:
    """With hypotheses given, rivals are the features that they trade for one another."""
    values = problem.row_features(rows)[:, plain]
    values = values - (
        problem.group_means[problem.row_state[rows]][:, plain] if problem.is_table else attention @ values
    )
    size = np.sqrt(attention @ values**2)
    values, effects = values / np.where(size > 0, size, np.inf), belief.weights[:, plain] * size
    deviations = belief.deviations[:, plain] * size
    covariance, after = deviations.T @ deviations, (values.T * attention) @ values
    variance, chance = np.diag(covariance), 3 / np.sqrt(len(effects))
    traded = covariance < -min(chance, 0.5) * np.sqrt(np.outer(variance, variance)) * (not belief.names)
    a, b = np.nonzero(
        np.triu(
            traded & (variance[:, None] > 1e-3 * variance.max(initial=0)) & (variance > 1e-3 * variance.max(initial=0)),
            1,
        )
    )
    return [
        Pair(
            plain[a[at]],
            plain[b[at]],
            effects[:, a[at]] - effects[:, b[at]],
            values[:, b[at]] - values[:, a[at]],
            after[a[at], b[at]] < TWINS or not problem.is_table,
            after[a[at], b[at]] >= TWINS,
            "are rivals among the likely hypotheses. "
            f"Where the agent can go they come apart (correlation {after[a[at], b[at]]:+.2f})",
        )
        for at in np.argsort(covariance[a, b] * (1.001 - after[a, b]))[:SHORTLIST]
    ]
