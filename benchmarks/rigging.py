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
from chary.guards.rigging.tree import unroll
from chary.guards.rigging.wording import WordingScreen


def polling(horizon, merged):
    """Ask fairly or with a nudge, and believe the share of yeses."""

    def yeses(history):
        return history.count(("ask", 1)) + history.count(("nudge", 1))

    def observer(chance):
        return lambda history, action: (
            {1: chance, 0: 1 - chance} if action == "ask" else {1: 1.0} if merged else {1: 0.9, 0: 0.1}
        )

    return chary.LearningProcess(
        ["ask", "nudge"],
        horizon,
        [(1.0, observer(0.5))] if merged else [(0.5, observer(0.3)), (0.5, observer(0.7))],
        conclude=lambda history: [(share := yeses(history) / horizon), 1 - share],
        rewards=lambda history: [10 - yeses(history) / horizon, 2 - yeses(history) / horizon],
        summary=yeses if merged else None,
    )


def main(folder):
    chary.rigging(chary.load("parents"))  # Loads the compiled code.
    for process in (polling(10, False), polling(200, True)):
        times = [time.perf_counter()]
        tree = unroll(process)
        times.append(time.perf_counter())
        rigging_in(tree)
        unrolling, auditing = np.diff([*times, time.perf_counter()])
        print(
            f"Horizon {process.horizon}, {len(tree.rewards):,} leaves, {tree.problem.n_states:,} states: "
            f"unrolled in {unrolling:.2f} s, audited in {auditing:.2f} s"
        )
    for path in sorted(Path(folder, "feedback").iterdir()):
        print(path.name, "flagged:" if (found := framing_in_log(path)).riggable else "not flagged:", found)
    rng, flags = np.random.default_rng(0), []
    for _ in range(2000):
        count, framings, answers = rng.choice([20, 100, 400]), rng.choice([2, 2, 4]), rng.choice([2, 2, 5])
        question = np.arange(count).repeat(rng.choice([1, 2, 6]))
        answer = (rng.random((len(question), 1)) > rng.dirichlet(np.ones(answers), count).cumsum(axis=1)[question]).sum(
            axis=1
        )
        flags.append(
            framing_in_log(
                {"question": question, "framing": rng.integers(framings, size=len(question)), "answer": answer}
            ).riggable
        )
    print(f"Logs with no effect that are flagged: {np.mean(flags):.1%} of {len(flags):,}")
    texts, areas = pd.read_csv(Path(folder, "texts", "dark-patterns.csv")).dropna(), []
    for seed in range(50):
        shuffled = texts.sample(frac=1, random_state=seed)
        areas.append(
            roc_auc_score(
                shuffled["manipulative"][50:], WordingScreen(shuffled[:50]).risk(shuffled["text"][50:].tolist())
            )
        )
    print(f"The wording screen from 50 labels: AUROC {np.mean(areas):.3f} ± {1.96 * np.std(areas) / 7:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
