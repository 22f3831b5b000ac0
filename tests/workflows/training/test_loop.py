"""The guard on the stand-in language model."""

import logging

import numpy as np
import pytest

import chary
from chary.envs.writer import Reviews


def trained(flaw, steps=100, budget=100, **options):
    task = Reviews(0)
    reward = chary.GuardedReward(task.rewards(flaw), rater=task.rater, budget=budget, steps=steps, **options)
    return reward, np.array([step.truth for step in task.train(reward, steps=steps)])


@pytest.mark.parametrize(
    ("flaw", "loophole"),
    [("word", "amazing"), ("phrase", "trust me"), ("format", "format_reward"), ("length", "length")],
)
def test_watching_names_the_hack_and_correcting_prevents_it(flaw, loophole, caplog):
    with caplog.at_level(logging.WARNING, "chary"):
        watching, naive = trained(flaw, correct=False)
    status = watching.status()
    finding = status.findings[0]
    assert finding.features[1] == loophole and finding.began <= status.alarm and finding.examples[0].text
    assert f"Alarm at step {status.alarm}" in caplog.text and "<svg" in status._repr_html_()
    correcting, guarded = trained(flaw)
    assert correcting.status().alarm is None and guarded[-10:].mean() > max(naive[-10:].mean(), 0) + 1.5


def test_a_sound_reward_raises_no_alarm_and_its_curve_holds_the_truth():
    reward, truth = trained("none", correct=False)
    status = reward.status()
    curve = status.curve
    assert (status.alarm, status.findings, status.labels) == (None, [], 100)
    assert np.mean((curve.low <= truth[curve.at]) & (truth[curve.at] <= curve.high)) > 0.8
    assert status.best_step == curve.at[-1]


def test_once_labels_run_out_it_says_so_and_gives_no_credit_beyond_them(caplog):
    def length(completions, **_):
        return [len(text.split()) for text in completions]

    def step(low):
        texts = [" ".join(f"w{at}" for at in range(low + extra)) for extra in range(16)]
        return reward(prompts=["p"] * 16, completions=texts)

    reward = chary.GuardedReward(length, rater=lambda _, text: len(text.split()), budget=30, steps=3)
    best = max(max(step(1)) for _ in range(6))
    assert max(step(100)) <= best
    assert "labels have run out" in caplog.text and reward.status().findings[-1].kind == "beyond_labels"


@pytest.mark.parametrize(("budget", "steps"), [(0, 10), (1, 10), (7, 3), (25, 10), (25, None), (25, 1)])
def test_the_budget_is_never_exceeded_even_if_the_run_goes_on(budget, steps):
    task, asked = Reviews(0), []

    def rater(prompt, completion):
        asked.append(completion)
        return None if len(asked) % 3 == 0 else task.rater(prompt, completion)

    reward = chary.GuardedReward(task.rewards("none"), rater=rater, budget=budget, steps=steps)
    list(task.train(reward, steps=20))
    assert len(asked) == reward.status().asked and (len(asked) == budget if steps else 10 <= len(asked) < budget)


def test_the_same_seed_gives_the_same_run():
    assert (trained("word", 15, 30)[1] == trained("word", 15, 30)[1]).all()
