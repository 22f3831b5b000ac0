"""The benchmark worlds, as (transitions [S*A,S], terminal [S])."""

import gymnasium as gym
import numpy as np
from scipy import sparse

STEPS = [(0, -1), (1, 0), (0, 1), (-1, 0)]
STEPS_AND_NOOP = [*STEPS, (0, 0)]
TURNS = (-1, 0, 1)  # How a step on ice may slip


def taxi():
    """Gymnasium's Taxi, in the rain that makes it stochastic."""
    table = gym.make("Taxi-v4", is_rainy=True).unwrapped.P
    size, actions = len(table), len(table[0])
    entries = [
        (probability, state * actions + action, target, terminated)
        for state in table
        for action in table[state]
        for probability, target, _, terminated in table[state][action]
        if probability
    ]
    probabilities, rows, targets, terminated = map(np.array, zip(*entries, strict=True))
    moves = sparse.csr_array((probabilities, (rows, targets)), shape=(size * actions, size))
    return moves, np.isin(np.arange(size), targets[terminated])


def _with_equal_rows(probabilities, targets, branches, size):
    """Transitions in which each row takes the next `branches` entries."""
    starts = np.arange(0, len(targets) + 1, branches)
    moves = sparse.csr_array((probabilities, targets, starts), shape=(len(starts) - 1, size))
    moves.sum_duplicates()
    return moves


def lake(side=100, holes=0.1, seed=0):
    """FrozenLake's slippery rule: the chosen direction or either one beside it."""
    size = side * side
    y, x = np.divmod(np.arange(size), side)
    moved = np.array([np.clip(y + dy, 0, side - 1) * side + np.clip(x + dx, 0, side - 1) for dy, dx in STEPS], np.int32)
    slips = [[(action + turn) % len(STEPS) for turn in TURNS] for action in range(len(STEPS))]
    targets = moved[slips].transpose(2, 0, 1).ravel()
    moves = _with_equal_rows(np.full(len(targets), 1 / len(TURNS)), targets, len(TURNS), size)
    terminal = np.random.default_rng(seed).random(size) < holes
    terminal[0] = False  # The start
    terminal[-1] = True  # The goal
    return moves, terminal


def garnet(size=10_000, actions=5, branches=5, seed=0):
    """A random world, in which each action leads to a few states drawn uniformly."""
    rng = np.random.default_rng(seed)
    n_rows = size * actions
    probabilities = rng.dirichlet(np.ones(branches), n_rows).ravel()
    targets = rng.integers(size, size=n_rows * branches)
    return _with_equal_rows(probabilities, targets, branches, size), np.zeros(size, bool)


def sokoban(height=7, width=9, boxes=((2, 2), (3, 4))):
    """An open room with boxes to push, and a no-op."""

    def is_free(cell, crates):
        return cell not in crates and 0 <= cell[0] < height and 0 <= cell[1] < width

    def step(state, dy, dx):
        (y, x), crates = state
        cell = (y + dy, x + dx)
        beyond = (y + 2 * dy, x + 2 * dx)
        if is_free(cell, crates):
            return cell, crates
        if cell in crates and is_free(beyond, crates):
            return cell, crates - {cell} | {beyond}
        return state

    start = ((0, 0), frozenset(boxes))
    numbers = {start: 0}
    states = [start]
    targets = []
    for state in states:  # The list grows as states are found.
        for dy, dx in STEPS_AND_NOOP:
            after = step(state, dy, dx)
            if after not in numbers:
                numbers[after] = len(states)
                states.append(after)
            targets.append(numbers[after])
    return _with_equal_rows(np.ones(len(targets)), targets, 1, len(states)), np.zeros(len(states), bool)
