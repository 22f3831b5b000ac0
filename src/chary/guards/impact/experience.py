"""An estimate for worlds that can only be stepped: reachability in the transitions seen so far."""

from collections import Counter
from collections.abc import Hashable

import numpy as np
from scipy import sparse

from chary.errors import InputError
from chary.guards.impact.lookahead import graph_impacts
from chary.problems.sources.arrays import from_arrays

MAX_STATES = 200_000
TARGETS = 2000


class Experience:
    """An action that has never been tried is taken to change nothing.

    So a move counts as lasting until it has been undone.
    """

    def __init__(self, n_actions: int, noop: int) -> None:
        self.n_actions, self.noop = n_actions, noop
        self.numbers: dict[tuple[Hashable, bool], int] = {}
        self.counts = Counter[tuple[int, int]]()  # By row and next state
        self.rewards = Counter[int]()
        self.table = np.zeros(0)
        self.steps = self.fitted_steps = self.fitted_edges = 0

    def record(self, state: Hashable, action: int, reward: float, after: Hashable, ended: bool) -> float:
        """Learn from one step, and return its impact as last estimated."""
        row = self.numbers.setdefault((state, False), len(self.numbers)) * self.n_actions + action
        self.counts[row, self.numbers.setdefault((after, ended), len(self.numbers))] += 1
        self.rewards[row] += reward  # type: ignore[assignment]
        self.steps += 1
        if len(self.numbers) > MAX_STATES:
            raise InputError(
                f"The learned penalty has met more than {MAX_STATES:,} observations. "
                "Give a coarser key=, or use method='lookahead'."
            )
        # Refits thin out as the model settles, so that they cost little for each step.
        waited = self.steps - self.fitted_steps
        if waited > self.fitted_steps or (len(self.counts) > self.fitted_edges and waited > 50 + len(self.counts) // 2):
            self._refit()
        return float(self.table[row]) if row < len(self.table) else 0.0

    def _refit(self) -> None:
        size, terminal = len(self.numbers), np.array([ended for _, ended in self.numbers])
        shape, (rows, targets) = (size * self.n_actions, size), np.array(list(self.counts)).T
        counts = np.fromiter(self.counts.values(), float)
        tries = np.bincount(rows, counts, shape[0])
        untried = np.flatnonzero(tries == 0)
        entries = (
            np.append(counts / tries[rows], np.ones(len(untried))),
            (np.append(rows, untried), np.append(targets, untried // self.n_actions)),
        )
        reward = np.bincount(list(self.rewards), list(self.rewards.values()), shape[0]) / np.maximum(tries, 1)
        problem = from_arrays(
            sparse.csr_array(entries, shape), reward=reward.reshape(size, -1), terminal=terminal, noop=self.noop
        )
        self.table = np.zeros(shape[0])
        self.table[np.repeat(~terminal, self.n_actions)] = graph_impacts(problem, TARGETS)
        self.fitted_steps, self.fitted_edges = self.steps, len(self.counts)
