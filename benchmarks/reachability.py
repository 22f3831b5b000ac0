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


def rooms(side, seed=0):
    """A grid with scattered walls: one large component, so nothing can be skipped."""
    free = np.random.default_rng(seed).random((side, side)) > 0.2
    number = np.pad(np.where(free, np.cumsum(free).reshape(free.shape) - 1, -1), 1, constant_values=-1)
    y, x = np.nonzero(number >= 0)
    steps = np.column_stack([number[y + dy, x + dx] for dy, dx in [*problems.STEPS, (0, 0)]])
    return np.where(steps < 0, steps[:, -1:], steps)


def boxes(height, width):
    return problems.sokoban(height, width, ((1, 1), (2, 3)))[0].indices.reshape(-1, 5)


def with_scipy(steps):
    """A block of targets at a time, which is faster than the whole S×S array."""
    size, table = len(steps), np.zeros(steps.shape)
    backwards = sparse.csr_array((np.ones(steps.size), (steps.ravel(), np.arange(size).repeat(5))), (size, size))
    for low in range(0, size, 32):
        reach = np.exp(
            np.log(0.99)
            * csgraph.shortest_path(backwards, "D", unweighted=True, indices=np.arange(low, min(low + 32, size)))
        ).T.copy()
        for action in range(4):
            table[:, action] += np.maximum(reach - reach[steps[:, action]], 0).sum(axis=1)
    return table / size


def main():
    chary.relative_reachability(chary.from_arrays(rooms(5), noop=4))  # Loads the compiled code.
    print("| World | States | Order | SciPy | chary | Lead | chary's peak MB |\n|---|---|---|---|---|---|---|")
    for name, steps in [
        ("Sokoban", boxes(4, 6)),
        ("Sokoban", boxes(5, 7)),
        ("Rooms", rooms(80)),
        ("Rooms", rooms(155)),
    ]:
        shuffle = np.random.default_rng(0).permutation(len(steps))
        for order, world in (("as found", steps), ("shuffled", np.argsort(shuffle)[steps[shuffle]])):
            times = [time.process_time()]
            theirs = with_scipy(world)
            times.append(time.process_time())
            ours = chary.relative_reachability(chary.from_arrays(world, noop=4))
            slow, fast = np.diff([*times, time.process_time()])
            assert np.abs(ours - theirs).max() < 1e-9
            tracemalloc.start()
            chary.relative_reachability(chary.from_arrays(world, noop=4))
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(
                f"| {name} | {len(world):,} | {order} | {slow:.2f} | {fast:.3f} | {slow / fast:.0f}× | {peak:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
