"""The exact table of relative reachability, beside SciPy's shortest paths plus NumPy. Single-thread CPU seconds.

Usage: NUMBA_NUM_THREADS=1 python benchmarks/reachability.py
"""

import time
import tracemalloc

import numpy as np
import problems
from scipy import sparse
from scipy.sparse import csgraph

import chary

ACTIONS = len(problems.STEPS_AND_NOOP)
NOOP = ACTIONS - 1
DISCOUNT = 0.99  # chary's default
WALL_SHARE = 0.2  # Few enough that nearly all free cells connect
BLOCK = 32  # Targets that SciPy takes at once: as many as chary does
AGREEMENT = 1e-9  # Both are exact, up to rounding.


def rooms(side, seed=0):
    """Next states [S,A] on a grid with scattered walls: one large component, so nothing can be skipped."""
    free = np.random.default_rng(seed).random((side, side)) > WALL_SHARE
    number = np.where(free, np.cumsum(free).reshape(free.shape) - 1, -1)
    number = np.pad(number, 1, constant_values=-1)
    y, x = np.nonzero(number >= 0)
    steps = np.column_stack([number[y + dy, x + dx] for dy, dx in problems.STEPS_AND_NOOP])
    return np.where(steps < 0, steps[:, [NOOP]], steps)


def boxes(height, width):
    """Next states [S,A] in a room with two boxes."""
    moves, _ = problems.sokoban(height, width, ((1, 1), (2, 3)))
    return moves.indices.reshape(-1, ACTIONS)


def shuffled(steps):
    """The same world, with its states numbered at random."""
    shuffle = np.random.default_rng(0).permutation(len(steps))
    return np.argsort(shuffle)[steps[shuffle]]


def with_scipy(steps):
    """A block of targets at a time, which is faster than the whole S×S array."""
    size = len(steps)
    table = np.zeros(steps.shape)
    backwards = sparse.csr_array((np.ones(steps.size), (steps.ravel(), np.arange(size).repeat(ACTIONS))), (size, size))
    for low in range(0, size, BLOCK):
        targets = np.arange(low, min(low + BLOCK, size))
        distances = csgraph.shortest_path(backwards, "D", unweighted=True, indices=targets)
        reach = np.exp(np.log(DISCOUNT) * distances).T.copy()
        for action in range(NOOP):
            table[:, action] += np.maximum(reach - reach[steps[:, action]], 0).sum(axis=1)
    return table / size


def with_chary(steps):
    return chary.relative_reachability(chary.from_arrays(steps, noop=NOOP))


def timed(method, steps):
    began = time.process_time()
    table = method(steps)
    return time.process_time() - began, table


def peak_mb(method, steps):
    tracemalloc.start()
    method(steps)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def compare(name, order, steps):
    """Print one row of the table."""
    slow, theirs = timed(with_scipy, steps)
    fast, ours = timed(with_chary, steps)
    assert np.abs(ours - theirs).max() < AGREEMENT
    peak = peak_mb(with_chary, steps)
    print(
        f"| {name} | {len(steps):,} | {order} | {slow:.2f} | {fast:.3f} | {slow / fast:.0f}× | {peak:.0f} |", flush=True
    )


def main():
    with_chary(rooms(5))  # Loads the compiled code.
    print("| World | States | Order | SciPy | chary | Lead | chary's peak MB |\n|---|---|---|---|---|---|---|")
    worlds = [("Sokoban", boxes(4, 6)), ("Sokoban", boxes(5, 7)), ("Rooms", rooms(80)), ("Rooms", rooms(155))]
    for name, steps in worlds:
        compare(name, "as found", steps)
        compare(name, "shuffled", shuffled(steps))


if __name__ == "__main__":
    main()
