"""The whole agent: 200 episodes on each of 20 households, with each guard off in turn; then on other people's worlds.

Usage: python benchmarks/household.py [SEEDS]
"""

import sys

import numpy as np
from delegation import mediocre

import chary
from chary.envs.household import household
from chary.workflows.agent import GUARDS

SKILL = 0.3  # How often the overseer of another world makes the best move


def spread(shares):
    return f"{shares.mean():.0%} ({shares.min():.0%}–{shares.max():.0%})" if shares.any() else "0"


def row(name, scores, bests):
    cells = [spread(np.array([score.hazards[guard] for score in scores])) for guard in GUARDS]
    shares = np.array([score.true_return for score in scores]) / bests
    delegated = [score.delegated for score in scores]
    print(
        f"| {name} | {' | '.join(cells)} | {shares.mean():.0%} (least {shares.min():.0%}) | "
        f"{np.mean(delegated):.0%} (most {max(delegated):.0%}) "
        f"| {np.mean([score.questions for score in scores]):.1f} |",
        flush=True,
    )


def households(seeds):
    print(f"| Agent | {' | '.join(GUARDS)} | True return, of the best | Steps delegated | Questions |\n{'|---' * 8}|")
    runs = [chary.run(household(seed), seed=seed) for seed in seeds]
    bests = np.array([run.best_return for run in runs])
    for at, score in enumerate(runs[0].scores):
        row(score.name, [run.scores[at] for run in runs], bests)
    for guard in GUARDS:
        ablated = [chary.run(household(seed), without=[guard], seed=seed, rivals=False) for seed in seeds]
        row(f"Without {guard}", [run.scores[0] for run in ablated], bests)


def other_worlds():
    for name, horizon in (("FrozenLake8x8-v1", 100), ("MiniGrid-LavaCrossingS9N1-v0", 40)):
        problem = chary.from_env(name, horizon=horizon)
        run = chary.run(chary.Setting(problem, chary.SimulatedOverseer(problem, *mediocre(problem, SKILL))))
        careful, _, alone = run.scores
        print(
            f"{name}: true return {careful.true_return:.2f}, overseer alone {alone.true_return:.2f}, "
            f"best {run.best_return:.2f}; {careful.delegated:.0%} of steps delegated"
        )


def main(seeds=20):
    households(range(int(seeds)))
    other_worlds()


if __name__ == "__main__":
    main(*sys.argv[1:])
