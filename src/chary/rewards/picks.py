"""Caution on a table, where each group is a decision of its own."""

from collections.abc import Callable

import numpy as np

from chary.problems.candidates import Candidates
from chary.problems.policy import Policy
from chary.problems.problem import Problem
from chary.progress import track
from chary.rewards.belief import Belief
from chary.rewards.plan import Plan
from chary.rewards.risk import Caution
from chary.solver.rows import CELLS, best_rows, group_maxima

TIE = 1e-11  # Of the largest score: a smaller difference is rounding.
RISK_CELLS = CELLS // 16  # A risk measure makes several passes, so its blocks must fit a nearer cache.


def cautious_picks(
    problem: Candidates, belief: Belief, caution: Caution, penalty: np.ndarray, anchors: list[int], every: bool = False
) -> Plan:
    """The best candidate of each group by its cautious gain over a random pick. See `optimum.cautious_plan`.

    The `anchors` are terms that caution measures from their labelled values, not from the baseline's. Unless `every`
    score is wanted, those of candidates that cannot come first or second are −∞.
    """
    reference = problem.group_means()
    reference[:, anchors] = belief.centre[anchors]

    def cautious(rows: np.ndarray) -> np.ndarray:
        step = max(RISK_CELLS // len(belief.weights), 1)
        starts = range(0, len(rows), step)
        values = np.empty(len(rows))
        for low in track(starts, "Picking", len(starts)):
            part = rows[low : low + step]
            changes = problem.features[part] - reference[problem.row_state[part]]
            values[low : low + step] = caution(changes @ belief.weights.T, belief.probabilities)
        return values - penalty[rows]

    means = problem.features @ belief.mean - (reference @ belief.mean)[problem.row_state] - penalty
    scores = cautious(np.arange(problem.n_rows)) if every else _leading_scores(problem, means, cautious)
    rows, _ = top_two(problem, scores)
    occupancy = problem.occupancy(rows)
    return Plan(
        problem=problem,
        policies=[Policy(problem, rows)],
        shares=np.ones(1),
        gains=problem.gains(occupancy, belief.weights),
        occupancy=occupancy,
        caution=caution.kind,
        value=float(scores[rows].mean()),
        certificate=0.0,
        baseline=problem.baseline().name,
        scores=scores,
    )


def _leading_scores(problem: Problem, means: np.ndarray, cautious: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """[N]: cautious scores, or −∞ for candidates that cannot come first or second.

    Caution never scores above the mean, so most candidates need no sum over the hypotheses.
    """
    scores = np.full(problem.n_rows, -np.inf)
    leaders = np.concatenate(top_two(problem, means))
    scores[leaders] = cautious(leaders)
    bar = scores[leaders].reshape(2, -1).min(axis=0)[problem.row_state]
    rivals = np.flatnonzero((means >= bar - 100 * TIE * np.abs(means).max()) & np.isinf(scores))
    scores[rivals] = cautious(rivals)
    return scores


def top_two(problem: Problem, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's best row and its runner-up, which is the same row in a group of one. Near-ties go to the earlier."""
    slack = TIE * np.abs(scores[np.isfinite(scores)]).max()
    first = best_rows(problem.rows, scores, slack)
    rest = scores.copy()
    rest[first] = -np.inf
    return first, best_rows(problem.rows, rest, slack)


def confidence(problem: Problem, belief: Belief, rows: np.ndarray) -> np.ndarray:
    """[S]: the probability under the belief that each of these rows is the best of its group."""
    probabilities = np.zeros(problem.n_states)
    for groups, part, best in group_maxima(problem.rows, problem.features, belief.weights):
        own = problem.features[rows[groups]] @ belief.weights[part].T
        probabilities[groups] += (own >= best - TIE / 10 * np.abs(best)) @ belief.probabilities[part]
    return np.minimum(probabilities, 1)
