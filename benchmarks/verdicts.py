"""How often an audit's 95% bound holds, and how often it passes wrongly, on the tables of `misleading.py`.

Each seed has groups of 4 or 8, and 60, 120 or 400 labels. A pass is wrong if the picks truly gain nothing.

Usage: python benchmarks/verdicts.py [SEEDS] [KIND ...]
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from misleading import MISLEADING, SOUND, Maker
from scipy import stats

import chary
from chary.guards.splintering.exploits import Exploit

SIZES, COUNTS = (4, 8), (60, 120, 400)
FIRST_SEED = 0


def audited(kind, seed, count):
    """For the learned reward and for the score: has a bound, it holds, passes, passes wrongly, names an exploit."""
    case = kind(Maker([FIRST_SEED, seed], SIZES[seed % 2], count))
    problem = chary.from_table(case.table)
    belief = chary.learn(problem, case.labels)
    outcomes = []
    for score in (None, "score"):
        audit = chary.audit(problem, belief, score=score)
        plan = chary.plan(problem, score=score) if score else chary.plan(problem, belief)
        gain = case.truth[plan.policies[0].rows].mean() - case.truth.mean()
        bound = audit.splintering.gain_lower_bound
        named = any(isinstance(finding, Exploit) for finding in audit.splintering.findings)
        outcomes.append(
            [bound is not None, bound is None or bound <= gain, audit.passed, audit.passed and gain <= 0, named]
        )
    return outcomes


def share(flags):
    """A percentage, with Wilson's 95% interval."""
    low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return f"{100 * flags.mean():.1f} ({100 * low:.0f}–{100 * high:.0f})"


def main(seeds=300, *names):
    with Parallel(-1) as parallel:

        def runs(kind, counts):
            jobs = (delayed(audited)(kind, seed, counts[seed % len(counts)]) for seed in range(int(seeds)))
            return np.array(parallel(jobs)).transpose(1, 2, 0)

        columns = "gives a bound | No false bound | Wrong pass"
        print(f"| Table | Learned: {columns} | Score: {columns} |")
        print("|---" * 7 + "|")
        for kind in SOUND + MISLEADING:
            if not names or kind.__name__ in names:
                cells = [
                    f"{bounded.mean():.0%} | {share(holds)} | {wrong.mean():.1%}"
                    for bounded, holds, _, wrong, _ in runs(kind, COUNTS)
                ]
                print(f"| {kind.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)
        print("\n| 120 random labels | Learned: passes | Score: passes | Score: false exploit |\n|---|---|---|---|")
        for kind in SOUND:
            if not names or kind.__name__ in names:
                learned, score = runs(kind, [120])
                cells = map(share, (learned[2], score[2], score[4]))
                print(f"| {kind.__name__.replace('_', ' ')} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
