"""What a step of the guard costs, refits and alarms included, and its memory over a million rollouts.

A step has 32 × 8 rollouts of 200 words, drawn from 20,000 by Zipf's law. The user's reward and rater cost nothing.

Usage: python benchmarks/training_speed.py
"""

import logging
import tempfile
import time

import numpy as np

import chary

ROLLOUTS, WORDS, VOCABULARY, POOL = 256, 200, 20_000, 4000


def resident_megabytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096 / 1e6


def timed(steps, **options):
    """Milliseconds for each step, and the memory in use after each quarter of them."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 8))) for _ in range(VOCABULARY)])
    odds = 1 / np.arange(1, VOCABULARY + 1)
    texts = [" ".join(row) for row in rng.choice(words, (POOL, WORDS), p=odds / odds.sum())]
    worth = dict(zip(texts, rng.normal(size=POOL), strict=True))
    reward = chary.GuardedReward(
        lambda scores, **_: scores, rater=lambda _, text: worth[text] + rng.normal(), steps=steps, **options
    )
    costs, memory = [], []
    for step in range(1, steps + 1):
        completions = [texts[at] for at in rng.integers(POOL, size=ROLLOUTS)]
        prompts = [f"Prompt {step}.{at // 8}" for at in range(ROLLOUTS)]
        scores = [worth[text] for text in completions]
        start = time.perf_counter()
        reward(prompts=prompts, completions=completions, scores=scores)
        costs.append(1e3 * (time.perf_counter() - start))
        if step % (steps // 4) == 0:
            memory.append(resident_megabytes())
    return np.array(costs), memory


if __name__ == "__main__":
    logging.getLogger("chary").setLevel(logging.ERROR)
    timed(20)
    print("| Run | Mean, ms | Median | Slowest | MB after each quarter |\n|---|---|---|---|---|")
    for name, steps, in_folder, correct in [
        ("200 steps", 200, False, True),
        ("200 steps, logged to a folder", 200, True, True),
        ("200 steps, only watching", 200, False, False),
        ("A million rollouts", 4000, False, True),
        ("A million rollouts, logged to a folder", 4000, True, True),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            costs, memory = timed(steps, correct=correct, run=folder if in_folder else None)
        figures = f"{costs.mean():.1f} | {np.median(costs):.1f} | {costs.max():.0f}"
        print(f"| {name} | {figures} | {', '.join(f'{each:.0f}' for each in memory)} |", flush=True)
