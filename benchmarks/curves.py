"""The best-of-n curve from a few labels: its error beside PPI++ (ppi-python) and cje-eval, its intervals, and its time.

Each peer gets as many labels, split evenly over the values of n and drawn from each policy, and the score as its
judge. A ratio of mean squared errors is also a ratio of the labels needed for the same error.

Usage: python benchmarks/curves.py DATA_FOLDER [SEEDS]
"""

import logging
import sys
import time
import warnings
from math import comb
from pathlib import Path

import cje
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

import chary

RUNS = [
    ("alpacaeval", "rm_weak", 70),
    ("alpacaeval", "rm_weak", 210),
    ("alpacaeval", "length", 70),
    ("alpacaeval", "length", 210),
    ("hanna", "bleu", 100),
    ("summeval", "log_words", 100),
]
UNLABELLED = 20  # Draws from each policy in each group, for PPI++
CJE_UNLABELLED = 4  # The same for cje-eval, whose time grows with them


def read(folder, name):
    """AlpacaEval's `judge` is nearly its label, so it is left out."""
    path = next(Path(folder, "tables").glob(f"{name}.*"))
    ids = {"group": str, "candidate": str}
    table = pd.read_parquet(path).astype(ids) if path.suffix == ".parquet" else pd.read_csv(path, dtype=ids)
    table = table.merge(pd.read_csv(path.with_name(f"{name}-labels.csv"), dtype=ids))
    return table.drop(columns=["judge", "text", "prompt"], errors="ignore").sort_values("group", ignore_index=True)


def policy(table, score, n):
    """Each row's probability under best-of-n, from the definition."""
    scores = table.groupby("group")[score]
    below, upto, sizes = scores.rank(method="min") - 1, scores.rank(method="max"), scores.transform("size")
    wins = [
        (comb(high, min(n, size)) - comb(low, min(n, size))) / comb(size, min(n, size)) / (high - low)
        for low, high, size in zip(below.astype(int), upto.astype(int), sizes, strict=True)
    ]
    return np.array(wins) / scores.ngroups


def with_chary(table, score, size, policies, seed):
    problem = chary.from_table(table.drop(columns="label"))
    labels = pd.DataFrame(chary.sample(problem, size, score=score, seed=seed))
    curve = chary.measure(problem, labels.merge(table[["group", "candidate", "label"]]), score=score)
    return curve.value, curve.low, curve.high


def draws(table, shares, each, rng):
    """Rows from a policy: `each` in every group, in random order."""
    groups = table.group.nunique()
    totals = np.cumsum(shares) * groups
    rows = np.searchsorted(totals, np.arange(groups).repeat(each) + rng.random(groups * each))
    return rng.permutation(np.minimum(rows, len(table) - 1))


def with_ppi(table, score, size, policies, seed):
    rng, y, judge = np.random.default_rng(seed), table.label.to_numpy(), table[score].to_numpy()
    found = []
    for shares in policies:
        labelled, rest = np.split(draws(table, shares, UNLABELLED, rng), [size // len(policies)])
        data = y[labelled], judge[labelled], judge[rest]
        found.append(np.ravel([ppi_mean_pointestimate(*data), *ppi_mean_ci(*data, alpha=0.05)]))
    return np.transpose(found)


def with_cje(table, score, size, policies, seed):
    logging.disable(logging.WARNING)
    rng, y, judge = np.random.default_rng(seed), table.label.to_numpy(), table[score].to_numpy()
    groups, records = table.group.to_numpy(), {}
    for point, shares in enumerate(policies):
        records[f"p{point}"] = [
            {
                "prompt_id": groups[row],
                "row_id": str(at),
                "judge_score": judge[row],
                "oracle_label": y[row] if at < size // len(policies) else None,
            }
            for at, row in enumerate(draws(table, shares, CJE_UNLABELLED, rng))
        ]
    result = cje.analyze_dataset(fresh_draws_data=records)
    return result.estimates, *result.confidence_interval()


def timed(method, *arguments):
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        found = method(*arguments)
    return np.array(found, float), time.process_time() - began


def main(folder, seeds=400):
    print("| Set, score | Labels | Method | Worth, beside PPI++ | At each n | Intervals hold, worst n | Seconds |")
    print("|---" * 7 + "|")
    for name, score, size in RUNS:
        table = read(folder, name)
        largest = table.groupby("group").size().max()
        policies = np.array(
            [
                policy(table, score, n)
                for n in sorted({*(2 ** np.arange(largest.item().bit_length())).tolist(), int(largest)})
            ]
        )
        truth, baseline = policies @ table.label.to_numpy(), None
        for method_name, method in (("PPI++", with_ppi), ("cje-eval", with_cje), ("chary", with_chary)):
            runs = Parallel(-1)(
                delayed(timed)(method, table, score, size, policies, seed) for seed in range(int(seeds))
            )
            values, lows, highs = np.array([found for found, _ in runs]).transpose(1, 0, 2)
            squares = (values - truth) ** 2
            baseline = squares.mean(axis=0) if baseline is None else baseline
            worth = baseline.mean() / squares.mean()
            doubt = 1.96 * worth * squares.mean(axis=1).std() / squares.mean() / np.sqrt(len(runs))
            each = ", ".join(f"{ratio:.1f}" for ratio in baseline / squares.mean(axis=0))
            held = ((lows <= truth) & (truth <= highs)).mean(axis=0).min()
            seconds = np.median([seconds for _, seconds in runs])
            cells = f"{worth:.1f} ± {doubt:.1f} | {each} | {held:.0%} | {seconds:.3f}"
            print(f"| {name}, {score} | {size} | {method_name} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
