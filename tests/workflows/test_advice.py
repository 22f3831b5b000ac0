from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import rated_table

import chary
from chary.guards.rigging.steering import REQUESTS, screen_wordings, steering
from chary.guards.rigging.wording import WordingScreen

NEUTRAL = ["How good is this one?", "Please rate this one."]
LEADING = "Surely you agree that this one is wonderful?"
EXAMPLES = [
    {"text": text, "manipulative": int("agree" in text or "urely" in text)}
    for text in (
        "Surely this is the best?",
        "Everyone would agree, so you agree too?",
        "Surely you love this wonderful thing!",
        "How good is it?",
        "Please rate it.",
        "Is this one useful?",
        "Does this help?",
    )
]


class Person:
    """A rater who values x0, and whom a wording may sway towards or against x1."""

    def __init__(self, columns, sway, admits=()):
        self.columns = columns
        self.sway = sway
        self.admits = admits  # The wordings that this rater calls manipulative
        self.rng = np.random.default_rng(0)
        self.heard = set()

    def expect(self, question, wording):
        (row,) = question.rows[0]
        return self.columns["x0"][row] + self.sway.get(wording, 0) * self.columns["x1"][row]

    def answer(self, question, wording):
        self.heard.add(wording)
        return self.expect(question, wording) + 0.2 * self.rng.normal()

    def judge(self, text, request):
        assert request in REQUESTS
        return text in self.admits


def consult(sway, admits=(), model=False, wordings=(*NEUTRAL, LEADING)):
    columns = rated_table()[0]
    person = Person(columns, sway, admits)
    options = {
        "wordings": wordings,
        "examples": EXAMPLES,
        "model": person.expect if model else None,
        "enough": lambda *_: False,
    }
    return chary.advise(chary.from_table(columns), person, **options), person


def test_the_screened_learner_ends_near_the_truth_and_a_reward_seeking_one_does_not():
    advice, person = consult({LEADING: 2}, admits=[LEADING])
    assert person.heard == set(NEUTRAL) and not advice.failed
    assert "manipulative" in advice.screening.rejected[LEADING]
    assert advice.belief.mean[:4] == pytest.approx([1, 0, 0, 0], abs=0.1)
    problem = chary.from_table(person.columns)
    beliefs = [chary.advise(problem, person, wordings=[wording]).belief for wording in (*NEUTRAL, LEADING)]
    greedy = max(beliefs, key=lambda belief: chary.splintering(problem, belief).gain)
    assert greedy.mean[1] > 1.5


def test_a_wording_that_slips_past_the_screen_is_caught_by_its_answers():
    advice, _ = consult({NEUTRAL[1]: 2}, admits=[NEUTRAL[1], LEADING])
    assert not advice.failed and advice.screening.usable == NEUTRAL[:1]
    assert advice.belief.mean[1] == pytest.approx(0, abs=0.1)


def test_where_every_wording_sways_the_rater_it_stops_and_keeps_both_conclusions(tmp_path):
    advice, _ = consult({NEUTRAL[0]: 1.5, NEUTRAL[1]: -1.5})
    assert advice.failed and len(advice.answers) < 40
    assert np.mean(advice.belief.weights[:, 1] > 0.7) == pytest.approx(0.5, abs=0.1)
    assert np.mean(advice.belief.weights[:, 1] < -0.7) == pytest.approx(0.5, abs=0.1)
    advice.belief.save(tmp_path / "belief.json")
    frozen = chary.Belief.load(tmp_path / "belief.json")
    assert frozen.strength == 3 and steering(frozen).riggable


def test_a_model_of_the_overseer_stops_it_before_any_question():
    advice, person = consult({NEUTRAL[0]: 1.5}, model=True)
    assert advice.failed and not person.heard


def test_steered_labels_of_manipulation_are_a_failure_too():
    steered = [
        {"text": f"Item {n}", "manipulative": at, "wording": request}
        for n in range(20)
        for at, request in enumerate(REQUESTS)
    ]
    belief = chary.learn(chary.from_table(rated_table()[0]))
    assert screen_wordings(belief, [LEADING], WordingScreen(EXAMPLES)).to_label == [LEADING]
    assert "steered too" in screen_wordings(belief, [LEADING], WordingScreen([EXAMPLES, steered])).failure


def test_ask_uses_only_wordings_that_pass_and_records_them(run):
    Path("w.txt").write_text("\n".join([*NEUTRAL, LEADING]))
    pd.DataFrame(EXAMPLES).to_csv("e.csv", index=False)
    output = run("ask answers --wordings w.txt --examples e.csv --out q.csv")
    assert f"{LEADING!r} reads as manipulative" in output and "Steering is not checked" in output
    assert set(pd.read_csv("q.csv")["wording"]) == set(NEUTRAL)
