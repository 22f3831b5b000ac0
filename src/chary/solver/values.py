"""The solver's front: optimal values, returns and policies for many rewards."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chary.errors import InputError, floats, whole_number
from chary.model.policy import Policy
from chary.model.problem import Problem, require_problem
from chary.solver.rows import best_rows, table_maxima


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem = field(repr=False)
    weights: np.ndarray = field(repr=False)  # [K,D]
    values: np.ndarray  # [K,S], at step 0
    error_bound: float  # No value is further than this from the optimum

    @property
    def returns(self) -> np.ndarray:
        """[K]: the best expected return from the start."""
        return self.values @ self.problem.start

    def policy(self, hypothesis: int = 0) -> Policy:
        """An optimal policy for one of the rewards."""
        return Policy(self.problem, best_policies(self.problem, self.weights[[hypothesis]])[1][0])

    def occupancy(self, hypothesis: int = 0) -> np.ndarray:
        """[N]: that policy's discounted visits to each row."""
        from chary.solver.chains import occupancy

        return occupancy(
            self.problem.with_only(self.problem.row_rewards(self.weights[hypothesis])), self.policy(hypothesis).rows
        )


def solve(problem: Problem, weights: Any = None, *, threads: int | None = None) -> Solution:
    """Optimal values of the rewards `problem.reward + features @ weights[k]`. No weights: the known reward alone."""
    weights = _checked(problem, weights)
    if problem.is_table:
        values = np.empty((len(weights), problem.n_states))
        for groups, part, best in table_maxima(
            problem.with_rewards(features=np.nan_to_num(problem.features)) if problem.undefined.any() else problem,
            weights,
        ):
            values[part, groups] = best.T
        return Solution(
            problem, weights, values, float(np.finfo(float).eps * (1 + weights.shape[1]) * np.abs(values).max())
        )
    from chary.solver.blocks import solve_world  # Tables never pay for importing Numba.

    threads = None if threads is None else whole_number("threads", threads, 1)
    found = solve_world(problem, weights, values=True, policies=False, threads=threads)
    return Solution(problem, weights, found.values, float(found.bounds.max()))


def best_returns(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """[K]: the best return from the start under each reward, in memory that does not grow with K."""
    if problem.is_table:
        returns = np.zeros(len(weights))
        for groups, part, best in table_maxima(problem, weights):
            returns[part] += problem.start[groups] @ best
        return returns
    from chary.solver.blocks import solve_world

    return solve_world(problem, weights, values=False, policies=False, threads=None).starts


def best_policies(problem: Problem, weights: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """An upper bound [K] on each best return, and a policy for each: rows [S], or [H,S] under a horizon."""
    if problem.is_table:
        return best_returns(problem, weights), [best_rows(problem, problem.row_rewards(w)) for w in weights]
    from chary.solver.blocks import solve_world

    found = solve_world(problem, weights, values=False, policies=True, threads=None)
    return found.starts + found.bounds, list(found.policies if problem.horizon else found.policies[:, 0])


def _checked(problem: Problem, weights: Any) -> np.ndarray:
    require_problem(problem)
    width = len(problem.feature_names)
    if weights is None:
        weights = np.zeros((1, width))
    array = np.atleast_2d(floats("weights", weights))
    if array.ndim != 2 or array.shape[1] != width or not len(array):
        raise InputError(f"weights have shape {array.shape}, but must be (K, {width}): one for each feature.")
    if not (np.abs(array) <= 1e100).all():
        raise InputError("weights must be finite.")
    for column in np.flatnonzero(problem.undefined & array.any(axis=0))[:1]:
        raise InputError(
            f"Feature {problem.feature_names[column]!r} has undefined values, so weights alone give no reward. "
            "Use `learn`, which allows for them, or fill them in."
        )
    return array
