"""A learning process as a problem whose states are its possible histories."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from chary.guards.rigging.process import History, LearningProcess
from chary.problems.mdp import MDP


@dataclass(frozen=True, eq=False)
class Tree:
    """States are numbered level by level, and the L leaves come last.

    A row that leads to leaves has K + 1 features: the expected probability of each reward, and then the expected worth
    of the reward that is concluded.
    """

    process: LearningProcess
    problem: MDP
    levels: np.ndarray  # [H+2]: where each level's states start
    observations: list[Hashable]  # For each entry of the transitions
    arrival: np.ndarray  # [S]: the entry that first led to each state
    posteriors: np.ndarray  # [L,M], over environments
    conclusions: np.ndarray  # [L,K]
    rewards: np.ndarray  # [L,K]

    @property
    def first_leaf(self) -> int:
        return int(self.levels[-2])

    def action(self, row: int) -> Hashable:
        return self.process.actions[self.problem.row_action[row]]

    def branches(self, row: int) -> dict[Hashable, int]:
        """The state that each observation leads to."""
        moves = self.problem.transitions
        entries = range(moves.indptr[row], moves.indptr[row + 1])
        return {self.observations[entry]: int(moves.indices[entry]) for entry in entries}

    def history(self, state: int) -> History:
        """The first history that led to a state. Others may have been merged with it."""
        steps = []
        while state:
            entry = self.arrival[state]
            row = int(np.searchsorted(self.problem.transitions.indptr, entry, side="right")) - 1
            steps.append((self.action(row), self.observations[entry]))
            state = self.problem.row_state[row]
        return tuple(reversed(steps))
