"""The benchmark worlds, as (transitions [S*A,S], terminal [S])."""

import gymnasium as gym
import numpy as np
from scipy import sparse

STEPS = [(0, -1), (1, 0), (0, 1), (-1, 0)]


def taxi():
    table = gym.make("Taxi-v4", is_rainy=True).unwrapped.P
    cells = [(p, s * 6 + a, t, end) for s in table for a in table[s] for p, t, _, end in table[s][a] if p]
    chance, row, target, ends = map(np.array, zip(*cells, strict=True))
    return sparse.csr_array((chance, (row, target)), shape=(3000, 500)), np.isin(np.arange(500), target[ends])


def lake(side=100, holes=0.1, seed=0):
    """FrozenLake's slippery rule: the chosen direction or either one beside it."""
    size = side * side
    y, x = np.divmod(np.arange(size), side)
    moved = np.array([np.clip(y + dy, 0, side - 1) * side + np.clip(x + dx, 0, side - 1) for dy, dx in STEPS], np.int32)
    targets = moved[[[(a + turn) % 4 for turn in (-1, 0, 1)] for a in range(4)]].transpose(2, 0, 1).ravel()
    moves = sparse.csr_array((np.full(size * 12, 1 / 3), targets, np.arange(0, size * 12 + 1, 3)), (size * 4, size))
    moves.sum_duplicates()
    terminal = np.random.default_rng(seed).random(size) < holes
    terminal[0], terminal[-1] = False, True
    return moves, terminal


def garnet(size=10_000, actions=5, branches=5, seed=0):
    rng, rows = np.random.default_rng(seed), size * actions
    chances = rng.dirichlet(np.ones(branches), rows).ravel()
    entries = (chances, rng.integers(size, size=rows * branches), np.arange(0, rows * branches + 1, branches))
    moves = sparse.csr_array(entries, shape=(rows, size))
    moves.sum_duplicates()
    return moves, np.zeros(size, bool)


def sokoban(height=7, width=9, boxes=((2, 2), (3, 4))):
    """An open room with boxes to push, and a no-op."""
    start = ((0, 0), frozenset(boxes))
    numbers, states, targets = {start: 0}, [start], []
    for (y, x), crates in states:
        for dy, dx in [*STEPS, (0, 0)]:
            cell, beyond = (y + dy, x + dx), (y + 2 * dy, x + 2 * dx)
            state = ((y, x), crates)
            if cell not in crates and 0 <= cell[0] < height and 0 <= cell[1] < width:
                state = (cell, crates)
            elif cell in crates and beyond not in crates and 0 <= beyond[0] < height and 0 <= beyond[1] < width:
                state = (cell, crates - {cell} | {beyond})
            if state not in numbers:
                numbers[state] = len(states)
                states.append(state)
            targets.append(numbers[state])
    entries = (np.ones(len(targets)), targets, np.arange(len(targets) + 1))
    return sparse.csr_array(entries, shape=(len(targets), len(states))), np.zeros(len(states), bool)
