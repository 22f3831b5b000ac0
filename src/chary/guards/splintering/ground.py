"""Where the agent can go: the rows that findings and questions look at."""

from typing import NamedTuple

import numpy as np

from chary.model.belief import Belief
from chary.model.problem import Problem
from chary.solver.values import best_policies

MAX_ROWS = 20_000


class Rivals(NamedTuple):
    """The best plans of the mean reward and of some likely hypotheses, in a world."""

    policies: list[np.ndarray]
    totals: np.ndarray  # [J,1+T]
    visits: np.ndarray  # [N], over them all


def rivals(problem: Problem, belief: Belief) -> Rivals:
    from chary.solver.chains import occupancy

    if "rivals" not in belief.memo:
        _, policies = best_policies(problem, np.vstack([belief.mean, belief.typical()]))
        totals, visits = [], np.zeros(problem.n_rows)
        for policy in policies:
            used = occupancy(problem, policy)
            totals.append(problem.feature_totals(used))
            visits += used
        belief.memo["rivals"] = Rivals(policies, np.array(totals), visits)
    return belief.memo["rivals"]


def open_rows(problem: Problem, belief: Belief) -> tuple[np.ndarray, np.ndarray]:
    """Rows that the agent can take, thinned to a sample, and a share of attention for each.

    In a world, half of that goes to where the rival plans go, which may be a tiny part of it.
    """
    rng = np.random.default_rng(0)
    if problem.is_table:
        rows = (
            np.arange(problem.n_rows)
            if problem.n_rows <= MAX_ROWS
            else np.sort(rng.choice(problem.n_rows, MAX_ROWS, replace=False))
        )
        return rows, np.full(len(rows), 1 / len(rows))
    from chary.solver.chains import reachable

    visits, rows = rivals(problem, belief).visits, np.flatnonzero(reachable(problem)[problem.row_state])
    if len(rows) > MAX_ROWS:
        busiest = np.argsort(-visits)[: min(MAX_ROWS // 2, np.count_nonzero(visits))]
        rows = np.union1d(rng.choice(rows, MAX_ROWS // 2, replace=False), busiest)
    return rows, (1 / max(len(rows), 1) + visits[rows] / (visits[rows].sum() or 1)) / 2


def labelled_rows(problem: Problem, belief: Belief) -> np.ndarray:
    """[n]: each labelled item's row, or −1. Tomorrow's candidates may reuse ids, so the terms must agree too."""
    if belief.evidence is None:
        return np.zeros(0, int)
    found = [ids and problem.find_row(*ids) for ids in belief.evidence.ids]
    rows = np.array([-1 if row is None else row for row in found], int)
    same = np.isclose(problem.row_features(rows), belief.evidence.features, rtol=1e-6, atol=1e-6 * belief.spreads)
    return np.where(same.all(axis=1), rows, -1)
