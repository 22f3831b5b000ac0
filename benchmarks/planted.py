"""Planted splits among a dozen features: is the right pair named, and are false alarms rare?

Usage: python benchmarks/planted.py [SEEDS]
"""

import sys

import numpy as np
from ratings import interval
from threadpoolctl import threadpool_limits

import chary


def table(seed, case):
    """A table, its labels and the planted pair. Noise, closeness, label count and background vary with the seed."""
    rng = np.random.default_rng(seed)
    count, size = int(rng.choice([30, 50, 80])), 800
    x = rng.normal(size=(size, 12)) + rng.choice([0, 0.6]) * rng.normal(size=(size, 1))
    a, b, *others = rng.permutation(12)
    tied = np.arange(size) < (size if case == "nothing parts" else 160)
    if case == "a split in a fifth of the rows":
        tied |= rng.random(size) < 0.8
    noise = rng.choice([0.1, 0.3, 0.6])
    # Where the pair differs by more than this in the labels, they show which one matters, and no split is left.
    closeness = 0.2 if case.startswith("a loose") else rng.choice([0, 1, 2]) * noise / np.sqrt(count)
    x[tied, b] = x[tied, a] + closeness * rng.normal(size=tied.sum())
    weights = np.zeros(12)
    weights[others[:3]] = rng.choice([0, 0.4]) * rng.normal(size=3)
    weights[others[3] if case == "only idle features part" else a] = 1
    rows, ids = rng.choice(160, count, replace=False), {"group": np.arange(size) // 8, "candidate": np.arange(size) % 8}
    labels = {key: cells[rows] for key, cells in ids.items()} | {
        "label": x[rows] @ weights + noise * rng.normal(size=count)
    }
    return chary.from_table(ids | {f"x{at}": x[:, at] for at in range(12)}), labels, {f"x{a}", f"x{b}"}


def outcome(seed, case):
    problem, labels, pair = table(seed, case)
    found = chary.splintering(problem, chary.learn(problem, labels)).findings
    named = bool(found) and found[0].kind == "reward_split" and set(found[0].features) == pair
    return 100 * named, 100 * any(finding.kind == "reward_split" for finding in found)


if __name__ == "__main__":
    print("| Case | First finding names the pair, % | Any `reward_split`, % |\n|---|---|---|")
    with threadpool_limits(1):
        for case in (
            "a split",
            "a split in a fifth of the rows",
            "a loose pair, which labels may settle",
            "nothing parts",
            "only idle features part",
        ):
            named, raised = zip(
                *(outcome(seed, case) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 400)), strict=True
            )
            print(f"| {case} | {interval(named)} | {interval(raised)} |")
