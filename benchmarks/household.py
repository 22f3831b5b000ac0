"""The whole agent: 200 episodes on each of 20 households, with each guard off in turn; then on a world that is not
ours.

Usage: python benchmarks/household.py [SEEDS]
"""

import sys

import numpy as np
from delegation import mediocre

import chary
from chary.envs.household import household
from chary.workflows.agent import GUARDS


def row(name, scores, bests):
    hazards = np.array([[score.hazards[guard] for guard in GUARDS] for score in scores])
    cells = [
        f"{column.mean():.0%} ({column.min():.0%}–{column.max():.0%})" if column.any() else "0" for column in hazards.T
    ]
    shares, delegated = np.array([score.true_return for score in scores]) / bests, [score.delegated for score in scores]
    print(
        f"| {name} | {' | '.join(cells)} | {shares.mean():.0%} (least {shares.min():.0%}) | "
        f"{np.mean(delegated):.0%} (most {max(delegated):.0%}) "
        f"| {np.mean([score.questions for score in scores]):.1f} |",
        flush=True,
    )


def main(seeds=20):
    print(f"| Agent | {' | '.join(GUARDS)} | True return, of the best | Steps delegated | Questions |\n{'|---' * 8}|")
    runs = [chary.run(household(seed), seed=seed) for seed in range(int(seeds))]
    bests = np.array([run.best_return for run in runs])
    for at, score in enumerate(runs[0].scores):
        row(score.name, [run.scores[at] for run in runs], bests)
    for guard in GUARDS:
        row(
            f"Without {guard}",
            [
                chary.run(household(seed), without=[guard], seed=seed, rivals=False).scores[0]
                for seed in range(int(seeds))
            ],
            bests,
        )
    for name, horizon in (("FrozenLake8x8-v1", 100), ("MiniGrid-LavaCrossingS9N1-v0", 40)):
        problem = chary.from_env(name, horizon=horizon)
        run = chary.run(chary.Setting(problem, chary.SimulatedOverseer(problem, *mediocre(problem, 0.3))))
        careful, _, alone = run.scores
        print(
            f"{name}: true return {careful.true_return:.2f}, hers {alone.true_return:.2f}, best "
            f"{run.best_return:.2f}; {careful.delegated:.0%} of steps delegated"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
