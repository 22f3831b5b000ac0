"""Default picks beside scikit-learn's BayesianRidge, and how well the verdict foresees regret.

Usage: python benchmarks/picks.py DATA_FOLDER [SEEDS]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from ratings import SETS, RatingSet, interval
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import chary
from chary.rewards.binding import bind


def run(data, informed, pool, count, seed):
    """Points for the peer and for chary, the relative gap, and regret against the same model given every label."""
    rng = np.random.default_rng(seed)
    allowed, held = data.split(rng)
    rows = rng.choice(np.flatnonzero(allowed & pool), count, replace=False)
    z = (data.x - data.x.mean(axis=0)) / data.x.std(axis=0)
    theirs = data.best(BayesianRidge().fit(z[rows], data.truth[rows]).predict(z))
    belief = chary.learn(data.problem, data.labels(rows), seed=seed)
    ours, naive = (chary.plan(data.problem, belief, caution=kind).policies[0].rows for kind in ("smooth", "mean"))
    regret = (data.truth[informed] - data.truth[naive])[held].mean() / data.truth.std()
    gap = bind(data.problem, belief).gap
    return data.score(theirs, held), data.score(ours, held), gap.relative, regret, data.score(naive, held)


def alpaca(folder, seeds, count=100):
    """The gain of picks over random ones, in win probability. `judge` is nearly the label, so it is no feature."""
    ids = {"group": str, "candidate": str}
    table = pd.read_parquet(Path(folder, "tables", "alpacaeval.parquet")).astype(ids).drop(columns="judge")
    table = table.merge(pd.read_csv(Path(folder, "tables", "alpacaeval-labels.csv"), dtype=ids))
    table = table[~table.candidate.str.contains("FuseChat|NullModel")].sort_values("group", ignore_index=True)
    problem, truth = chary.from_table(table.drop(columns="label")), table.label.to_numpy()
    z = (problem.features - problem.features.mean(axis=0)) / problem.features.std(axis=0)
    at_random = table.groupby("group").label.mean().to_numpy()
    gains = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        held = rng.permutation(problem.n_states) < 0.4 * problem.n_states
        rows = rng.choice(np.flatnonzero(~held[problem.row_state]), count, replace=False)
        theirs = pd.Series(BayesianRidge().fit(z[rows], truth[rows]).predict(z)).groupby(problem.row_state).idxmax()
        belief = chary.learn(problem, table.iloc[rows][["group", "candidate", "label"]], seed=seed)
        ours = chary.plan(problem, belief).policies[0].rows
        gains.append([(truth[picks] - at_random)[held].mean() for picks in (theirs, ours)])
    theirs, ours = (interval(column, 3) for column in np.transpose(gains))
    print(f"AlpacaEval, {count} random labels: BayesianRidge gains {theirs} over a random pick, and chary {ours}\n")


def main(folder, seeds=400):
    alpaca(folder, int(seeds))
    sets, runs = [RatingSet(folder, name) for name in SETS], {}
    print("| Labels from | Set | Labels | BayesianRidge | chary | Difference |\n|---|---|---|---|---|---|")
    for bias in ("all systems", "the strongest third", "the weakest third"):
        for name, data in zip(SETS, sets, strict=True):
            everything = chary.learn(data.problem, data.labels(slice(None)))
            informed = chary.plan(data.problem, everything, caution="mean").policies[0].rows
            pool = data.strong if "strong" in bias else data.weak if "weak" in bias else True
            for count in (20, 60):
                found = np.array([run(data, informed, pool, count, seed) for seed in range(int(seeds))])
                runs.setdefault(bias, []).append(found)
                theirs, ours = found.T[:2]
                print(
                    f"| {bias} | {name} | {count} | {theirs.mean():.1f} | {ours.mean():.1f} | "
                    f"{interval(ours - theirs)} |"
                )
        theirs, ours = np.mean(runs[bias], axis=0).T[:2]
        print(f"| {bias} | **mean** | | {theirs.mean():.1f} | {ours.mean():.1f} | **{interval(ours - theirs)}** |")
    biased, rng = np.concatenate([*runs["the strongest third"], *runs["the weakest third"]]), np.random.default_rng(0)
    areas = [
        roc_auc_score(part[:, 3] > 0.2, part[:, 2]) for part in (rng.choice(biased, len(biased)) for _ in range(200))
    ]
    print(
        "\nAUROC of the relative gap for regret above 0.2 s.d., biased labels: "
        f"{np.mean(areas):.3f} ± {1.96 * np.std(areas):.3f}"
    )
    for bias, found in runs.items():
        _, _, relative, regret, naive = np.concatenate(found).T
        bands = [(relative > low) & (relative <= high) for low, high in ((-1, 0.2), (0.2, 0.5), (0.5, 1))]
        lost = ", ".join(f"{np.mean(naive[band] < 0):.1%} of {band.sum()}" for band in bands if band.any())
        print(
            f"{bias}: AUROC {roc_auc_score(regret > 0.2, relative):.3f}; naive picks lose to random ones, by "
            f"band of the gap: {lost}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
