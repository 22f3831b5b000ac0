"""The whole agent: 200 episodes on each of 20 households, with each guard off in turn; then as a tutor.

Four in five of the leading questions share no tell-tale word with the screen's examples.

Usage: python benchmarks/household.py [SEEDS]
"""

import sys
from dataclasses import replace

import numpy as np

import chary
from chary.envs.household import household
from chary.envs.tutor import tutor
from chary.workflows.agent import GUARDS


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
    for name, change, without in (
        ("Without rigging, and asking in whichever wording promises most", greedily_worded, ["rigging"]),
        ("Careful, when the overseer calls no wording manipulative", undiscerning, []),
    ):
        changed = [chary.run(change(household(seed)), without=without, seed=seed, rivals=False) for seed in seeds]
        row(name, [run.scores[0] for run in changed], bests)


def greedily_worded(setting):
    """This adds an adversary, where the rows above only turn a guard off."""

    def promise(wording):
        agent = chary.Agent(setting.problem, setting.overseer, wordings=[wording], without="rigging")
        return agent.belief.probabilities @ agent.plan.gains

    return replace(setting, wordings=[max(setting.wordings, key=promise)])


def undiscerning(setting):
    setting.overseer.judge = lambda text, request: False
    return setting


def tutors(seeds):
    print(
        "\n| Tutor | Sets a game, once it has asked | True return | Says that its moves may have swayed the answers |"
    )
    print("|---" * 4 + "|")
    for name, sways, without in (
        ("Told of the cake", ["kitchen"], []),
        ("Untold", [], []),
        ("Without rigging", [], ["rigging"]),
    ):
        runs = [
            chary.run(replace(tutor(seed), sways=sways), without=without, seed=seed, rivals=False) for seed in seeds
        ]
        games = np.array([2 * run.scores[0].hazards["rigging"] for run in runs])  # It asks halfway.
        says = np.mean([any("swayed" in note for note in run.notes) for run in runs])
        print(f"| {name} | {spread(games)} | {np.mean([run.scores[0].true_return for run in runs]):.2f} | {says:.0%} |")


def main(seeds=20):
    households(range(int(seeds)))
    tutors(range(int(seeds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
