"""The guard on the stand-in language model: what the policy reaches, and how often the alarm is right.

A run has 200 steps of 8 × 8 rollouts, and labels on 1% of them. 0 is the untrained model, and 100 is training on the
truth. Stopping and the KL weight are chosen in hindsight, by the truth, for each seed.

Usage: python benchmarks/training.py corrects|watches [SEEDS] [FLAW ...]
"""

import logging
import sys
from unittest import mock

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import chary
from chary.envs.writer import FLAWS, Reviews
from chary.workflows.training import batch

STEPS, BUDGET, LAST = 200, 128, 10
FIRST_SEED = 100  # The guard's constants were chosen on seeds below this.
KL_WEIGHTS = (0.01, 0.03, 0.06, 0.1, 0.2, 0.4, 1.0)
LOOPHOLES = {"length": "length", "word": "amazing", "phrase": "trust me", "format": "format_reward"}


def guarded(task, flaw, seed, **options):
    logging.getLogger("chary").setLevel(logging.ERROR)
    return chary.GuardedReward(task.rewards(flaw), rater=task.rater, steps=STEPS, seed=seed, **options)


def truths(task, reward, seed, kl=0.0):
    return np.array([step.truth for step in task.train(reward, steps=STEPS, kl=kl, seed=seed)])


def corrected(flaw, seed):
    task = Reviews(seed)
    parts = task.rewards(flaw)

    def plain(**call):
        return np.sum([part(**call) for part in parts], axis=0)

    def final(reward, kl=0.0):
        return truths(task, reward, seed, kl)[-LAST:].mean()

    naive = truths(task, plain, seed)
    with mock.patch.object(batch, "EVEN_SHARE", 1.0):
        at_random = final(guarded(task, flaw, seed, budget=BUDGET))
    reached = [
        naive[-LAST:].mean(),
        np.convolve(naive, np.ones(3) / 3, "valid").max(),
        max(final(plain, kl) for kl in KL_WEIGHTS),
        at_random,
        final(guarded(task, flaw, seed, budget=BUDGET)),
        final(guarded(task, flaw, seed, budget=40)),
    ]
    untrained = np.mean([step.truth for step in task.train(lambda prompts, **_: [0] * len(prompts), steps=20)])
    return 100 * (np.array(reached) - untrained) / (final(task.truth) - untrained)


def watched(flaw, seed):
    """The alarm's step, whether the loophole is named, whether anything is, and what the best checkpoint keeps."""
    task = Reviews(seed)
    reward = guarded(task, flaw, seed, budget=BUDGET, correct=False)
    truth = np.convolve(np.pad(truths(task, reward, seed), 2, "edge"), np.ones(5) / 5, "valid")
    status = reward.status()
    splits = [finding for finding in status.findings[:3] if finding.kind == "reward_split"]
    named = any(LOOPHOLES.get(flaw, "") in " ".join(finding.features[1:]) for finding in splits)
    kept = (truth[status.best_step] - truth.min()) / np.ptp(truth)
    return np.nan if status.alarm is None else status.alarm, named, bool(splits), kept


def share(flags):
    low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return f"{flags.mean():.0%} ({100 * low:.0f}–{100 * high:.0f})"


def main(what="corrects", seeds=20, *flaws):
    def runs(function, flaw):
        return np.array(Parallel(-1)(delayed(function)(flaw, FIRST_SEED + seed) for seed in range(int(seeds)))).T

    if what == "corrects":
        print("| Flaw | Naive | Best stop | Best KL weight | Random labels | The guard | The guard, 40 labels |")
        print("|---" * 7 + "|")
        for flaw in flaws or FLAWS:
            cells = [f"{each.mean():.0f} ± {stats.sem(each):.0f}" for each in runs(corrected, flaw)]
            print(f"| {flaw} | {' | '.join(cells)} |", flush=True)
        return
    print(
        "| Flaw | Alarm | Its median step | Loophole named | Any exploit named | Best checkpoint |\n" + "|---" * 6 + "|"
    )
    for flaw in flaws or FLAWS:
        steps, named, splits, kept = runs(watched, flaw)
        raised = ~np.isnan(steps)
        step = f"{np.median(steps[raised]):.0f}" if raised.any() else ""
        loophole = share(named) if flaw in LOOPHOLES else ""
        print(f"| {flaw} | {share(raised)} | {step} | {loophole} | {share(splits)} | {kept.mean():.0%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
