"""LLMBar: learn on the Natural pairs without the GPT-4 columns, then meet the adversarial ones.

Usage: python benchmarks/shift.py DATA_FOLDER [SEEDS]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from ratings import interval
from threadpoolctl import threadpool_limits

import chary


def main(folder, seeds=200):
    table, gold = (pd.read_csv(Path(folder, "tables", name)) for name in ("llmbar.csv", "llmbar-comparisons.csv"))
    subsets, table = table["subset"], table.drop(columns=["subset", *table.filter(like="gpt_4")])
    natural = (subsets == "Natural").to_numpy()[::2]
    problem, tagged, old = chary.from_table(table), chary.from_table(table.assign(subset=subsets)), gold[natural]
    first = chary.learn(problem, old)
    for name, rows in (("Natural", natural), ("Adversarial", ~natural)):
        result = chary.audit(chary.from_table(table[rows.repeat(2)]), belief=first)
        print(
            f"{name} pairs, no new label: {result.status}",
            *(f"{f.kind} {f.features}" for f in result.splintering.findings[:1]),
        )
    found = {}
    for seed in range(int(seeds)):
        shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(~natural))
        pool, test = np.array_split(shuffled, 2)
        random, chosen = gold.iloc[pool[:20]], []
        askable = chary.from_table(table[table["group"].isin(pool)])
        for _ in range(4):
            asked = chary.questions(askable, chary.learn(problem, [old, *chosen], seed=seed), 5, seed=seed)
            chosen.append(gold.iloc[[question.group for question in asked]])
        at_once = gold.iloc[[question.group for question in chary.questions(askable, first, 20, seed=seed)]]
        ways = {
            "No new label": (problem, old),
            "20 random, pooled with nothing to tell new from old": (problem, pd.concat([old, random])),
            "20 random, pooled, with the `subset` column": (tagged, pd.concat([old, random])),
            "20 random, as a second file": (problem, [old, random]),
            "20 chosen at once": (problem, [old, at_once]),
            "20 chosen, five at a time": (problem, [old, *chosen]),
        }
        for name, given in ways.items():
            winners = chary.learn(*given, seed=seed).score(problem).mean.reshape(-1, 2).argmax(axis=1) + 1
            found.setdefault(name, []).append(100 * np.mean((winners == gold["winner"].to_numpy())[test]))
    print("\n| New comparisons | Accuracy on held-out adversarial pairs, % |\n|---|---|")
    print("\n".join(f"| {name} | {interval(values)} |" for name, values in found.items()))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
