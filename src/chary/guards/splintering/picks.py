"""Caution on a table, where each group is a decision of its own."""

import numpy as np

from chary.model.belief import Belief
from chary.model.caution import Caution
from chary.model.plan import Plan
from chary.model.policy import Policy
from chary.model.problem import Problem
from chary.progress import track
from chary.solver.rows import CELLS, best_rows, table_maxima


def cautious_picks(
    problem: Problem, belief: Belief, caution: Caution, penalty: np.ndarray, anchors: list[int], every: bool
) -> Plan:
    """The problem and belief are bound to each other. `penalty` [N] comes off each candidate's gain.

    The `anchors` are terms that caution measures from their labelled values, not from the baseline's. Unless `every`
    score is wanted, those of candidates that cannot come first or second are −∞.
    """
    reference = problem.group_means.copy()
    reference[:, anchors] = belief.centre[anchors]

    def cautious(rows: np.ndarray) -> np.ndarray:
        step, values = max(CELLS // 16 // len(belief.weights), 1), np.empty(len(rows))
        for low in track(range(0, len(rows), step), "Picking", -(-len(rows) // step)):
            part = rows[low : low + step]
            changes = problem.features[part] - reference[problem.row_state[part]]
            values[low : low + step] = caution(changes @ belief.weights.T, belief.probabilities)
        return values - penalty[rows]

    means = problem.features @ belief.mean - (reference @ belief.mean)[problem.row_state] - penalty
    # Caution never scores above the mean, so only what could still be first or second needs the exact sum.
    scores = np.full(problem.n_rows, -np.inf)
    leaders = np.concatenate(top_two(problem, means))
    scores[leaders] = cautious(leaders)
    bar = scores[leaders].reshape(2, -1).min(axis=0)[problem.row_state]
    rivals = np.flatnonzero(((means >= bar - 1e-9 * np.abs(means).max()) | every) & np.isinf(scores))
    scores[rivals] = cautious(rivals)
    rows = top_two(problem, scores)[0]
    return Plan(
        problem=problem,
        policies=[Policy(problem, rows)],
        shares=np.ones(1),
        gains=belief.weights @ (problem.start @ (problem.features[rows] - problem.group_means)),
        occupancy=np.bincount(rows, problem.start, problem.n_rows),
        caution=caution.kind,
        value=float(problem.start @ scores[rows]),
        certificate=0.0,
        baseline="a random pick",
        scores=scores,
    )


def top_two(problem: Problem, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's best row and its runner-up, which is the same row in a group of one. Near-ties go to the earlier."""
    slack = 1e-11 * np.abs(scores[np.isfinite(scores)]).max()
    first, rest = best_rows(problem, scores, slack), scores.copy()
    rest[first] = -np.inf
    return first, best_rows(problem, rest, slack)


def confidence(problem: Problem, belief: Belief, rows: np.ndarray) -> np.ndarray:
    """[S]: the probability under the belief that each of these rows is the best of its group."""
    chances = np.zeros(problem.n_states)
    for groups, part, best in table_maxima(problem, belief.weights):
        own = problem.features[rows[groups]] @ belief.weights[part].T
        chances[groups] += (own >= best - 1e-12 * np.abs(best)) @ belief.probabilities[part]
    return np.minimum(chances, 1)
