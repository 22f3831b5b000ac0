"""Reward hacking, caught and corrected, on a built-in stand-in for a language model. It takes a few seconds.

Usage: python examples/guard_a_run.py [PICTURE.png]
"""

import sys

import chary
from chary.envs.writer import Reviews

STEPS, BUDGET = 200, 128  # Labels for 1% of the rollouts


def train(correct):
    task = Reviews()
    reward = chary.GuardedReward(task.rewards("word"), rater=task.rater, budget=BUDGET, steps=STEPS, correct=correct)
    steps = list(task.train(reward, steps=STEPS))
    print(
        f"The true value goes from {steps[0].truth:.1f} to {steps[-1].truth:.1f}. It writes: {steps[-1].example[:70]}"
    )
    return steps, reward.status()


def draw(path, naive, guarded, status):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.1), layout="constrained")
    seen, real = figure.subplots(1, 2)
    seen.plot([step.reward for step in naive], color="#d9730d")
    seen.set(title="Unguarded, the reward looks fine", xlabel="step", ylabel="reward")
    real.plot([step.truth for step in guarded], color="#2563c9", label=f"guarded, with {BUDGET} labels")
    real.plot([step.truth for step in naive], color="#d9730d", label="unguarded")
    real.axvline(status.alarm, color="grey", linestyle=":", label=f"its alarm: {status.findings[0].features[1]!r}")
    real.set(title="What the policy is really worth", xlabel="step", ylabel="true value")
    real.legend(frameon=False, loc="center right")
    for axes in (seen, real):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    print("A policy learns to write hotel reviews, from a reward model with a loophole.\n\nThe guard only watches:")
    naive, status = train(correct=False)
    print("\nThe guard corrects the reward:")
    guarded, _ = train(correct=True)
    if sys.argv[1:]:
        draw(sys.argv[1], naive, guarded, status)
