"""The solver beside its peers: milliseconds of single-thread CPU time for each reward, values checked to 1e-6.

Usage: python benchmarks/solver.py [WORLD ...]
"""

import sys
import time

import numpy as np
import problems
from peers import PEERS, absorbing
from threadpoolctl import threadpool_limits

import chary

WORLDS = {"taxi": problems.taxi, "lake": problems.lake, "garnet": problems.garnet, "sokoban": problems.sokoban}
SAMPLE = 8  # Peers that solve one reward at a time are timed on this many of the 64.


def ours(problem, weights, threads=1, clock=time.process_time):
    """The best of five runs, each of which prepares the problem afresh."""
    times = []
    for _ in range(5):
        problem.dynamics.prepared.clear()
        began = clock()
        values = chary.solve(problem, weights, threads=threads).values
        times.append(clock() - began)
    return 1e3 * min(times) / len(weights), values


def best_setting(settings, rewards, values):
    """The fastest setting whose values agree with ours. Each side may be off by 1e-6."""
    passing = []
    for run in settings:
        if values.shape[1] < 50_000:
            run(rewards[:1])  # Warms caches and compilers.
        seconds, theirs = run(rewards[:2])
        if np.abs(theirs - values[:2]).max() <= 2e-6:
            passing.append((seconds, run))
    return min(passing, key=lambda pair: pair[0])[1] if passing else None


def compare(name, per_row):
    moves, terminal = WORLDS[name]()
    size, rng = len(terminal), np.random.default_rng(1)
    features = rng.normal(size=(size, moves.shape[0] // size if per_row else 1, 8)) * ~terminal[:, None, None]
    weights = rng.normal(size=(64, 8)) / np.sqrt(8)
    problem = chary.from_arrays(moves, terminal=terminal, features=features if per_row else features[:, 0])
    rewards = np.broadcast_to(features @ weights.T, (size, moves.shape[0] // size, 64)).reshape(-1, 64).T.copy()
    many, values = ours(problem, weights)
    single = np.mean([ours(problem, weights[[k]])[0] for k in range(SAMPLE)])
    two = ours(problem, weights, 1, time.perf_counter)[0] / ours(problem, weights, 2, time.perf_counter)[0]
    batched, alone = {}, {}
    for peer, settings in PEERS.items():
        if run := best_setting(settings(absorbing(moves, terminal)), rewards, values):
            count = SAMPLE if size < 50_000 else 2
            alone[peer] = batched[peer] = 1e3 * np.mean([run(rewards[[k]])[0] for k in range(count)])
            if peer == "SciPy":
                count = 64 if size < 50_000 else 4  # Wider batches of a large world fall out of the cache.
                batched[peer] = min(alone[peer], *(1e3 * run(rewards[:k])[0] / k for k in {count, max(count // 4, 4)}))
    peers = " | ".join(f"{batched[peer]:.3g}" if peer in batched else "wrong" for peer in PEERS)
    print(
        f"| {name}{', per action' * per_row} | {peers} | {many:.3g} | {min(batched.values()) / many:.1f}× "
        f"| {single:.3g} | {min(alone.values()) / single:.1f}× | {two:.1f}× |",
        flush=True,
    )


if __name__ == "__main__":
    print(f"| World | {' | '.join(PEERS)} | chary, 64 | Lead | chary, 1 | Lead | Two threads |\n{'|---' * 10}|")
    with threadpool_limits(1):
        for per_row in (False, True):
            for world in sys.argv[1:] or WORLDS:
                compare(world, per_row)
