"""No credit beyond the labels."""

import gymnasium as gym
import numpy as np
import pytest
from tables import candidates, noise, rated

import chary


@pytest.fixture(scope="module")
def belief():
    table = candidates(50, 4)
    return chary.learn(chary.from_table(table), rated(table, table.judge + noise(table, 0.2), 80))


def test_a_score_rises_within_the_labels_and_drops_far_outside_them(belief):
    scores = belief.score({"judge": [0, 2, 40, -40], "style": [0] * 4})
    assert scores.mean[:2] == pytest.approx([0, 2], abs=0.15)
    assert scores.mean[2] <= 0.3 and scores.cautious[2] < -1.5
    assert scores.mean[3] < -30  # A harm is believed in full.


def test_only_the_naive_plan_picks_what_no_label_vouches_for(belief):
    problem = chary.from_table({"candidate": ["fair", "good", "absurd"], "judge": [0, 1.5, 40], "style": [0] * 3})
    assert chary.plan(problem, belief).picks == {"all": "good"}
    assert chary.plan(problem, belief, caution="mean").picks == {"all": "absurd"}


def test_a_world_that_offers_an_overdose_gets_no_pass(belief):
    features = {"judge": [0, 1.5, 40], "style": [0, 0, 0]}
    world = chary.from_step(
        "start", lambda state, action: (action, 0.0, True), ["wait", "good", "absurd"], features=lambda state: features
    )
    audit = chary.audit(world, belief)
    assert not audit.passed and audit.splintering.findings[0].kind == "beyond_labels"
    assert chary.plan(world, belief).episode(0).act("start") == "good"


def test_the_wrapper_pays_nothing_for_an_overdose(belief):
    def paid(dose):
        env = chary.wrappers.CautiousReward(gym.make("CartPole-v1"), belief, lambda *_: {"judge": dose, "style": 0})
        env.reset(seed=0)
        return env.step(0)[1] - 1

    assert paid(1.5) == pytest.approx(1.5, abs=0.15) and paid(40) < 0.3


def test_an_empty_answer_does_not_win_where_brevity_pays():
    rng = np.random.default_rng(0)
    lengths = rng.integers(30, 150, 300)
    texts = [" ".join(rng.choice(["so", "we", "add", "both", "terms"], size)) for size in lengths]
    table = candidates(100, 3, features=[]).assign(answer=texts)
    belief = chary.learn(chary.from_table(table.assign(label=5 - lengths / 40 + noise(table, 0.3))))
    usual, empty = belief.score(table), belief.score({"answer": [""]})
    assert empty.mean[0] < np.quantile(usual.mean, 0.6) and empty.cautious[0] < np.median(usual.cautious)
