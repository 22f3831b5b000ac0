"""Does the agent give up, for certain, on every reward that it could be learning?"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chary.guards.rigging.process import History
from chary.guards.rigging.tree import Tree
from chary.guards.rigging.witness import Witness
from chary.solver.chains import spans

# These are our own choices.
MAX_LISTED = 5
MAX_TRIED = 200  # Each try is a pass over all that can follow a history.
ROUNDING = 1e-12  # Of the largest reward: a smaller lead is none.


@dataclass(frozen=True)
class Sacrifice:
    """After `history`, every outcome of `better` beats every outcome of `chosen`, on every reward."""

    history: History
    chosen: Witness
    better: Witness


def sacrifices(tree: Tree, policy: np.ndarray) -> list[Sacrifice]:
    """The earliest few, among the histories that the policy reaches. The start is always examined."""
    slack = ROUNDING * np.abs(tree.rewards).max()
    most, sure = _bounds(tree, policy)
    reached = _reached(tree, policy)
    # Here each reward alone can be beaten for certain. One policy must still beat them all at once.
    suspects = reached[(sure[:, reached] > most[:, reached] + slack).all(axis=0)]
    found = []
    for state in suspects[:MAX_TRIED].tolist():
        better = _surely_above(tree, state, most[:, state] + slack)
        if better is not None:
            found.append(Sacrifice(tree.history(state), Witness(tree, policy, state), Witness(tree, better, state)))
        if len(found) == MAX_LISTED:
            break
    return found


def _bounds(tree: Tree, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[K,S] each: the most of each reward that the policy can get, and the most that any policy can be sure of."""
    width = len(tree.process.actions)
    most = np.pad(tree.rewards.T, ((0, 0), (tree.first_leaf, 0)))
    sure = most.copy(order="K")
    for low, high in reversed(list(pairwise(tree.levels[:-1]))):
        children, starts = _children(tree, low, high)
        chosen = policy[low:high] - low * width
        for best, floor in zip(most, sure, strict=True):
            best[low:high] = np.maximum.reduceat(best[children], starts)[chosen]
            floor[low:high] = np.minimum.reduceat(floor[children], starts).reshape(-1, width).max(axis=1)
    return most, sure


def _reached(tree: Tree, policy: np.ndarray) -> np.ndarray:
    """The states in which the policy may have to act, earliest first."""
    moves = tree.problem.transitions
    levels = [np.zeros(1, int)]
    for _ in range(tree.process.horizon - 1):
        rows = policy[levels[-1]]
        entries = spans(moves.indptr[rows], moves.indptr[rows + 1] - moves.indptr[rows])
        levels.append(np.unique(moves.indices[entries]))
    return np.concatenate(levels)


def _surely_above(tree: Tree, root: int, bar: np.ndarray) -> np.ndarray | None:
    """A policy from `root` whose every outcome is above the bar [K] on every reward, if there is one."""
    width = len(tree.process.actions)
    ranges = []  # For each level, the span of states that holds all of the root's descendants
    low, high = root, root + 1
    while low < tree.first_leaf:
        ranges.append((low, high))
        children, _ = _children(tree, low, high)
        low, high = int(children.min()), int(children.max()) + 1
    wins = np.zeros(tree.problem.n_states, bool)
    wins[low:high] = (tree.rewards[low - tree.first_leaf : high - tree.first_leaf] > bar).all(axis=1)
    rows = np.full(tree.problem.n_states, -1)
    for low, high in reversed(ranges):
        children, starts = _children(tree, low, high)
        safe = np.logical_and.reduceat(wins[children], starts).reshape(-1, width)
        wins[low:high] = safe.any(axis=1)
        rows[low:high] = np.arange(low, high) * width + safe.argmax(axis=1)
    return rows if wins[root] else None


def _children(tree: Tree, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    """The children of the states from `low` up to `high`, row by row, and where each row's children start."""
    moves = tree.problem.transitions
    width = len(tree.process.actions)
    edges = moves.indptr[low * width : high * width + 1]
    return moves.indices[edges[0] : edges[-1]], edges[:-1] - edges[0]
