"""What chosen labels are worth beside random ones, on held-out groups, and how long choosing takes.

Usage: python benchmarks/questions.py DATA_FOLDER [SEEDS]
"""

import sys
import time

import numpy as np
from ratings import SETS, RatingSet, interval
from threadpoolctl import threadpool_limits

import chary

COUNTS, BATCH = (10, 20, 40, 80), 5


def scores(data, seed):
    """Points at each count of labels, for each way of choosing them. Every batch is a round of its own."""
    rng = np.random.default_rng(seed)
    allowed, held = data.split(rng)
    open_rows = np.flatnonzero(allowed)
    train = chary.from_table({name: cells[open_rows] for name, cells in data.columns.items()})
    shuffled, found = rng.permutation(len(open_rows)), {}

    def points(belief):
        return data.score(chary.plan(data.problem, belief).policies[0].rows, held)

    def greatest_variance(belief, rows):
        spread = belief.score(train).spread
        spread[rows] = -1
        return np.argsort(-spread)[:BATCH].tolist()

    def value_of_information(belief, rows):
        return [question.rows[0][0] for question in chary.questions(train, belief, BATCH, seed=seed)]

    for name, choose in (("Value of information", value_of_information), ("Greatest variance", greatest_variance)):
        rows = []
        while len(rows) <= COUNTS[-1]:
            belief = chary.learn(
                train, data.labels(open_rows[rows]) | {"round": np.arange(len(rows)) // BATCH}, seed=seed
            )
            if len(rows) in COUNTS:
                found.setdefault(name, []).append(points(belief))
            rows += choose(belief, rows)
    for rows in (open_rows[shuffled[:count]] for count in COUNTS):
        found.setdefault("Random", []).append(points(chary.learn(train, data.labels(rows), seed=seed)))
        x = data.x[rows] - data.x[rows].mean(axis=0)
        tracks = data.truth[rows] @ x / (np.linalg.norm(x, axis=0) + 1e-12)
        best = np.argmax(np.abs(tracks))
        found.setdefault("Best single feature, random labels", []).append(
            data.score(data.best(data.x[:, best] * np.sign(tracks[best])), held)
        )
    return found


def main(folder, seeds=200):
    sets = [RatingSet(folder, name) for name in SETS]
    runs = [[scores(data, seed) for seed in range(int(seeds))] for data in sets]
    points = {name: np.array([[run[name] for run in part] for part in runs]) for name in runs[0][0]}
    print(f"| Labels | {' | '.join(map(str, COUNTS))} |\n{'|---' * 5}|")
    for name, values in points.items():
        print(f"| {name} | {' | '.join(map(interval, values.mean(axis=0).T))} |")
    for at in (1, 2):
        lead = points["Value of information"][..., at] - points["Random"][..., -1]
        each = "; ".join(f"{name} {interval(part)}" for name, part in zip(SETS, lead, strict=True))
        print(f"{COUNTS[at]} chosen less 80 random: {interval(lead.mean(axis=0))} ({each})")
    hanna, times = sets[0], []
    for seed in range(20):
        began = time.perf_counter()
        belief = chary.learn(hanna.problem, hanna.labels(np.random.default_rng(seed).choice(960, 40, replace=False)))
        chary.questions(hanna.problem, belief, 5)
        times.append(time.perf_counter() - began)
    print(f"Refit and five questions on HANNA: median {1e3 * np.median(times):.0f} ms, worst {1e3 * max(times):.0f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
