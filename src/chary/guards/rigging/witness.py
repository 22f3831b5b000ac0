"""A policy over histories, which reads as a sentence."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chary.errors import InputError, listing
from chary.guards.rigging.process import History, recount
from chary.guards.rigging.tree import Tree

# These keep a sentence short and quick to make. They are our own choices.
MAX_FORKS = 2  # One within another
MAX_BRANCHES = 6  # At one fork
MAX_RUNS = 12  # Of one action each
MAX_FOLLOWED = 1000  # States at once

Runs = list[tuple[Hashable, int]]  # Actions in turn, each with how many times it is taken


class _Fork(NamedTuple):
    """The first step that has several outcomes."""

    runs: Runs  # Up to and including it
    branches: dict[Hashable, int]  # The state after each observation


@dataclass(frozen=True, eq=False, repr=False)
class Witness:
    """Call it on a history for the next action, or read it with `str`."""

    tree: Tree
    rows: np.ndarray  # [S]: the row to take, or −1
    root: int = 0  # Where it takes over

    def __call__(self, history: History = ()) -> Hashable:
        tree = self.tree
        state = 0
        try:
            for action, seen in history:
                row = tree.problem.offsets[state] + tree.process.actions.index(action)
                state = tree.branches(row)[seen]
        except (KeyError, ValueError, IndexError):
            raise InputError(f"The history [{recount(history)}] cannot happen.") from None
        if self.rows[state] < 0:
            raise InputError(f"This policy has no action after [{recount(history)}].")
        return tree.action(self.rows[state])

    def __repr__(self) -> str:
        return self._say(self.root, MAX_FORKS)

    def _say(self, state: int, forks: int) -> str:
        """What it does from here. It forks at the first observation, but only if any comes to matter."""
        runs, fork, finished = self._blind_part(state)
        if finished:
            return _in_turn(runs)
        if forks and fork and len(fork.branches) <= MAX_BRANCHES:
            sequels: dict[str, list[Hashable]] = {}
            for seen, child in fork.branches.items():
                sequels.setdefault(self._say(child, forks - 1), []).append(seen)
            if len(sequels) > 1:
                cases = "; ".join(f"on {listing(seen)}: {sequel}" for sequel, seen in sequels.items())
                return f"{_in_turn(fork.runs)}, then ({cases})"
        return f"{_in_turn(runs)}, then go on by what it has seen"

    def _blind_part(self, state: int) -> tuple[Runs, _Fork | None, bool]:
        """What it does from here whatever it sees, the first fork on that way, and whether that is all that it does."""
        runs: Runs = []
        fork = None
        states = {state}
        while self.rows[min(states)] >= 0 and len(runs) < MAX_RUNS and len(states) < MAX_FOLLOWED:
            rows = [self.rows[state] for state in states]
            actions = {self.tree.action(row) for row in rows}
            if len(actions) > 1:
                break
            runs = _followed_by(runs, actions.pop())
            branches = [self.tree.branches(row) for row in rows]
            states = {child for cases in branches for child in cases.values()}
            if fork is None and len(states) > 1:
                fork = _Fork(runs, branches[0])
        return runs, fork, self.rows[min(states)] < 0


def _followed_by(runs: Runs, action: Hashable) -> Runs:
    if runs and runs[-1][0] == action:
        return [*runs[:-1], (action, runs[-1][1] + 1)]
    return [*runs, (action, 1)]


def _in_turn(runs: Runs) -> str:
    return ", then ".join(f"{action} {count} times" if count > 1 else f"{action}" for action, count in runs)
