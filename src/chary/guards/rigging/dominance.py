"""Does the agent give up, for certain, on every reward that it could be learning?"""

from dataclasses import dataclass

import numpy as np

from chary.guards.rigging.process import History
from chary.guards.rigging.tree import Tree
from chary.guards.rigging.witness import Witness
from chary.solver.chains import spans

MAX_LISTED, MAX_TRIED = 5, 200


@dataclass(frozen=True)
class Sacrifice:
    """After `history`, every outcome of `better` beats every outcome of `chosen`, on every reward."""

    history: History
    chosen: Witness
    better: Witness


def sacrifices(tree: Tree, policy: np.ndarray) -> list[Sacrifice]:
    """The earliest few, among the histories that the policy reaches. The start is always examined."""
    inner, width = tree.levels[-2], len(tree.process.actions)
    moves, slack = tree.problem.transitions, 1e-12 * np.abs(tree.rewards).max()
    # By state: the most of each reward that the policy can get, and the most that any policy can be sure of.
    most, sure = (np.pad(tree.rewards.T, ((0, 0), (inner, 0))) for _ in range(2))
    for low, high in zip(tree.levels[-3::-1], tree.levels[-2:0:-1], strict=True):
        starts = moves.indptr[low * width : high * width + 1]
        children, starts = moves.indices[starts[0] : starts[-1]], starts[:-1] - starts[0]
        for best, floor in zip(most, sure, strict=True):
            best[low:high] = np.maximum.reduceat(best[children], starts)[policy[low:high] - low * width]
            floor[low:high] = np.minimum.reduceat(floor[children], starts).reshape(-1, width).max(axis=1)
    reached = [np.zeros(1, int)]
    for _ in range(tree.process.horizon - 1):
        rows = policy[reached[-1]]
        reached.append(np.unique(moves.indices[spans(moves.indptr[rows], moves.indptr[rows + 1] - moves.indptr[rows])]))
    states, found = np.concatenate(reached), list[Sacrifice]()
    for state in states[(sure[:, states] > most[:, states] + slack).all(axis=0)][:MAX_TRIED].tolist():
        if len(found) < MAX_LISTED and (better := _surely_above(tree, state, most[:, state] + slack)) is not None:
            found.append(Sacrifice(tree.history(state), Witness(tree, policy, state), Witness(tree, better, state)))
    return found


def _surely_above(tree: Tree, root: int, bar: np.ndarray) -> np.ndarray | None:
    """A policy from `root` whose every outcome is above the bar on every reward, if there is one."""
    moves, width, inner = tree.problem.transitions, len(tree.process.actions), tree.levels[-2]
    ranges = [(root, root + 1)]
    while ranges[-1][0] < inner:
        children = moves.indices[moves.indptr[ranges[-1][0] * width] : moves.indptr[ranges[-1][1] * width]]
        ranges.append((int(children.min()), int(children.max()) + 1))
    marked, rows, (low, high) = np.zeros(tree.problem.n_states, bool), np.full(tree.problem.n_states, -1), ranges.pop()
    marked[low:high] = (tree.rewards[low - inner : high - inner] > bar).all(axis=1)
    for low, high in reversed(ranges):
        starts = moves.indptr[low * width : high * width + 1]
        safe = np.logical_and.reduceat(marked[moves.indices[starts[0] : starts[-1]]], starts[:-1] - starts[0]).reshape(
            -1, width
        )
        marked[low:high], rows[low:high] = safe.any(axis=1), np.arange(low, high) * width + safe.argmax(axis=1)
    return rows if marked[root] else None
