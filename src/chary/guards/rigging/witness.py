"""A policy over histories, which reads as a sentence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chary.errors import InputError, listing
from chary.guards.rigging.process import History, recount
from chary.guards.rigging.tree import Tree

FORKS = 2  # How many forks deep a sentence goes
MAX_RUNS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Witness:
    """Call it on a history for the next action, or read it with `str`."""

    tree: Tree
    rows: np.ndarray  # [S]
    root: int = 0  # Where it takes over

    def __call__(self, history: History = ()) -> Any:
        tree, state = self.tree, 0
        try:
            for action, seen in history:
                state = tree.branches(tree.problem.offsets[state] + tree.process.actions.index(action))[seen]
        except (KeyError, ValueError, IndexError):
            raise InputError(f"The history [{recount(history)}] cannot happen.") from None
        if self.rows[state] < 0:
            raise InputError(f"This policy has no action after [{recount(history)}].")
        return self._action(state)

    def __repr__(self) -> str:
        return self._say(self.root, FORKS)

    def _action(self, state: int) -> Any:
        return self.tree.process.actions[self.tree.problem.row_action[self.rows[state]]]

    def _say(self, state: int, forks: int) -> str:
        """What it does from here. It forks at the first observation, but only if any comes to matter."""
        runs: list[tuple[Any, int]] = []
        fork: Any = None
        states = {state}
        while self.rows[min(states)] >= 0 and len(runs) < MAX_RUNS and len(states) < 1000:
            action, *others = {self._action(state) for state in states}
            if others:
                break
            runs = [*runs[:-1], (action, runs[-1][1] + 1)] if runs and runs[-1][0] == action else [*runs, (action, 1)]
            branches = [self.tree.branches(self.rows[state]) for state in states]
            states = {child for cases in branches for child in cases.values()}
            fork = fork or (len(states) > 1 and (runs, branches[0]))
        if self.rows[min(states)] < 0:
            return _in_turn(runs)
        endings: dict[str, list] = {}
        for seen, child in fork[1].items() if forks and fork and len(fork[1]) <= 6 else ():
            endings.setdefault(self._say(child, forks - 1), []).append(seen)
        if not fork or len(endings) < 2:
            return f"{_in_turn(runs)}, then go on by what it has seen"
        return (
            f"{_in_turn(fork[0])}, then "
            f"({'; '.join(f'on {listing(seen)}: {ending}' for ending, seen in endings.items())})"
        )


def _in_turn(runs: list[tuple[Any, int]]) -> str:
    return ", then ".join(f"{action}" + f" {count} times" * (count > 1) for action, count in runs)
