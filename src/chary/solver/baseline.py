"""What a plan's gain is measured against in a world."""

from contextlib import suppress

import numpy as np

from chary.errors import InputError
from chary.model.problem import Problem
from chary.solver.chains import occupancy


def idle_rows(problem: Problem) -> np.ndarray | None:
    """[S]: each state's no-op row, if the problem has a no-op."""
    return None if problem.noop is None else np.where(problem.terminal, -1, problem.offsets[:-1] + problem.noop)


def baseline(problem: Problem) -> tuple[np.ndarray, str]:
    """The occupancy [N] of doing nothing, or without a no-op of acting at random, and its name."""
    choices = [(idle_rows(problem), "doing nothing")] * (problem.noop is not None) + [(None, "acting at random")]
    for policy, name in choices:
        with suppress(InputError):  # With discount 1, its return may be infinite.
            return occupancy(problem, policy), name
    return np.zeros(problem.n_rows), "stopping at once"
