"""Optimal values, returns and policies for many rewards at once."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from chary.errors import MAX_MAGNITUDE, InputError, floats, whole_number
from chary.problems.policy import Policy
from chary.problems.problem import Problem, require_problem


@dataclass(frozen=True, eq=False)
class Solution:
    """What `solve` gives."""

    problem: Problem = field(repr=False)
    weights: np.ndarray = field(repr=False)  # [K,D]
    values: np.ndarray  # [K,S], at step 0
    error_bound: float  # No value is further than this from the optimum

    @property
    def returns(self) -> np.ndarray:
        """[K]: the best expected return from the start."""
        return self.values @ self.problem.start

    def policy(self, hypothesis: int = 0) -> Policy:
        """An optimal policy for the reward with this number."""
        _, (rows,) = self.problem.best_policies(self.weights[[hypothesis]])
        return Policy(self.problem, rows)

    def occupancy(self, hypothesis: int = 0) -> np.ndarray:
        """[N]: that policy's discounted visits to each row."""
        reward = self.problem.row_rewards(self.weights[hypothesis])
        alone = replace(self.problem, reward=reward, features=self.problem.features[:, :0], feature_names=())
        return alone.occupancy(self.policy(hypothesis).rows)


def solve(problem: Problem, weights: ArrayLike | None = None, *, threads: int | None = None) -> Solution:
    """Optimal values of the rewards `problem.reward + features @ weights[k]`.

    The methods are value and policy iteration (Puterman, 1994), with many rewards sharing each sweep.

    Args:
        problem: A table or a world.
        weights: [K,D], or [D] for one reward. By default, the known reward alone.
        threads: How many to use. By default, one for each core.

    Returns:
        The values [K,S] and a bound on their error, with policies and occupancies on request.
    """
    require_problem(problem)
    checked = _checked(problem, weights)
    if threads is not None:
        whole_number("threads", threads, 1)
    return Solution(problem, checked, *problem.best_values(checked, threads))


def _checked(problem: Problem, weights: ArrayLike | None) -> np.ndarray:
    width = len(problem.feature_names)
    array = np.zeros((1, width)) if weights is None else np.atleast_2d(floats("weights", weights))
    if array.ndim != 2 or array.shape[1] != width or not len(array):
        raise InputError(f"weights have shape {array.shape}, but must be (K, {width}): one for each feature.")
    if not (np.abs(array) <= MAX_MAGNITUDE).all():
        raise InputError("weights must be finite.")
    undefined = problem.undefined() & array.any(axis=0)
    if undefined.any():
        raise InputError(
            f"Feature {problem.feature_names[np.argmax(undefined)]!r} has undefined values, so weights alone give no "
            "reward. Use `learn`, which allows for them, or fill them in."
        )
    return array
