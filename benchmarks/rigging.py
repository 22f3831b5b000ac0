"""The rigging guard: speed on large trees, the public judge logs, false alarms, and the wording screen.

Usage: python benchmarks/rigging.py DATA_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import chary
from chary.guards.rigging.analysis import rigging_in
from chary.guards.rigging.framing import framing_in_log
from chary.guards.rigging.unrolling import unroll
from chary.guards.rigging.wording import WordingScreen

# These, and the numbers in the made-up processes and logs, are our own choices.
NULL_LOGS = 2000
SCREEN_LABELS = 50
SHUFFLES = 50
Z_95 = 1.96


def polling(horizon, merged):
    """Ask fairly or with a nudge, and believe the share of yeses."""

    def yeses(history):
        return history.count(("ask", 1)) + history.count(("nudge", 1))

    def observer(probability):
        def observe(history, action):
            if action == "ask":
                return {1: probability, 0: 1 - probability}
            return {1: 1.0} if merged else {1: 0.9, 0: 0.1}

        return observe

    def conclude(history):
        share = yeses(history) / horizon
        return [share, 1 - share]

    return chary.LearningProcess(
        ["ask", "nudge"],
        horizon,
        [(1.0, observer(0.5))] if merged else [(0.5, observer(0.3)), (0.5, observer(0.7))],
        conclude=conclude,
        rewards=lambda history: [10 - yeses(history) / horizon, 2 - yeses(history) / horizon],
        summary=yeses if merged else None,
    )


def print_speed(process):
    began = time.perf_counter()
    tree = unroll(process)
    unrolled = time.perf_counter()
    rigging_in(tree)
    audited = time.perf_counter()
    print(
        f"Horizon {process.horizon}, {len(tree.rewards):,} leaves, {tree.problem.n_states:,} states: "
        f"unrolled in {unrolled - began:.2f} s, audited in {audited - unrolled:.2f} s"
    )


def null_log(rng):
    """A log of a random shape, in which each question has its own odds and the framing has no effect."""
    count = rng.choice([20, 100, 400])
    framings = rng.choice([2, 2, 4])
    answers = rng.choice([2, 2, 5])
    question = np.arange(count).repeat(rng.choice([1, 2, 6]))
    draws = rng.random((len(question), 1))
    thresholds = rng.dirichlet(np.ones(answers), count).cumsum(axis=1)
    answer = (draws > thresholds[question]).sum(axis=1)
    return {"question": question, "framing": rng.integers(framings, size=len(question)), "answer": answer}


def print_screen(texts):
    areas = []
    for seed in range(SHUFFLES):
        shuffled = texts.sample(frac=1, random_state=seed)
        screen = WordingScreen(shuffled[:SCREEN_LABELS])
        held_out = shuffled[SCREEN_LABELS:]
        areas.append(roc_auc_score(held_out["manipulative"], screen.risk(held_out["text"].tolist())))
    margin = Z_95 * np.std(areas, ddof=1) / np.sqrt(SHUFFLES)
    print(f"The wording screen from {SCREEN_LABELS} labels: AUROC {np.mean(areas):.3f} ± {margin:.3f}")


def main(folder):
    chary.rigging(chary.load("parents"))  # Loads the compiled code.
    print_speed(polling(10, merged=False))
    print_speed(polling(200, merged=True))
    for path in sorted(Path(folder, "feedback").iterdir()):
        found = framing_in_log(path)
        print(path.name, "flagged:" if found.riggable else "not flagged:", found)
    rng = np.random.default_rng(0)
    flags = [framing_in_log(null_log(rng)).riggable for _ in range(NULL_LOGS)]
    print(f"Logs with no effect that are flagged: {np.mean(flags):.1%} of {NULL_LOGS:,}")
    print_screen(pd.read_csv(Path(folder, "texts", "dark-patterns.csv")).dropna())


if __name__ == "__main__":
    main(sys.argv[1])
