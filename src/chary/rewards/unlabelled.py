"""Terms that no label has seen change, and the price of moving them."""

from dataclasses import replace

import numpy as np

from chary.problems.problem import Problem
from chary.rewards import features
from chary.rewards.belief import Belief

MIN_ITEMS = 4  # In fewer labelled items, anything may be constant.
LEAST_REACH = 1e-5  # In typical changes. A smaller range of totals is within the solver's error.


def unlabelled_terms(belief: Belief) -> list[int]:
    """The terms that are constant in the labels, and of unknown worth."""
    if belief.evidence is None or belief.names or len(belief.evidence.ids) < MIN_ITEMS:
        return []
    return np.flatnonzero((features.spreads(belief.evidence.features) == 0) & (_doubt(belief) > 0)).tolist()


def controlled(problem: Problem, belief: Belief) -> list[int]:
    """The features among those that a policy can change. The problem's features are the belief's terms."""
    silent = [at for at in unlabelled_terms(belief) if belief.terms[at].kind == "value"]
    if not silent:
        return []
    moved = np.abs(problem.features[:, silent] - belief.centre[silent]) / belief.spreads[silent]
    moving = replace(problem.finite(), reward=np.zeros(problem.n_rows), features=moved)
    unit = np.eye(len(silent))
    most, negated_least = moving.best_returns(np.vstack([unit, -unit])).reshape(2, -1)
    return [at for at, reach in zip(silent, most + negated_least, strict=True) if reach > LEAST_REACH]


def holding_penalty(problem: Problem, belief: Belief, held: list[int]) -> np.ndarray:
    """[N]: the price of moving controlled terms from their labelled values. Doubt alone deters only large moves."""
    penalty = np.abs(problem.features[:, held] - belief.centre[held]) @ _doubt(belief)[held]
    return penalty[problem.row_state] if problem.per_state else penalty


def _doubt(belief: Belief) -> np.ndarray:
    """[T]: how far below zero a weight is likely to reach, whichever way its term is moved."""
    return np.maximum(belief.doubts - np.abs(belief.mean), 0)
