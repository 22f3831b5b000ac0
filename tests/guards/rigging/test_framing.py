import numpy as np
import pytest

import chary
from chary.guards.rigging.framing import framing_in_log


def log(seed, push=0.0, questions=150, framings=3, repeats=1, paired=True):
    """Questions differ widely in their usual answer. The first framing pushes towards "yes"."""
    rng = np.random.default_rng(seed)
    if paired:
        question = np.arange(questions).repeat(repeats * framings)
        framing = np.arange(len(question)) % framings
    else:
        question = np.arange(questions).repeat(repeats)
        framing = rng.integers(framings, size=questions)[question]
    draws = rng.random(len(question))
    usual = 0.7 * rng.beta(0.3, 0.3, questions)
    yes = draws < usual[question] + push * (framing == 0)
    return {
        "question": question,
        "framing": framing,
        "answer": np.where(yes, "yes", rng.choice(["no", "maybe"], len(question))),
    }


@pytest.mark.parametrize(
    "design", [{}, {"paired": False}, {"paired": False, "repeats": 5}, {"questions": 1, "repeats": 80}, {"framings": 8}]
)
def test_few_logs_with_no_effect_are_flagged(design):
    assert np.mean([framing_in_log(log(seed, **design)).riggable for seed in range(150)]) <= 0.05


@pytest.mark.parametrize("paired", [True, False])
def test_an_effect_is_found_named_and_covered(paired):
    found = framing_in_log(log(0, 0.3, 900, paired=paired))
    assert (found.riggable, found.favouring, found.answer, found.paired) == (True, "0", "yes", paired)
    assert found.low < 0.3 < found.high


def test_pairing_sees_through_an_uneven_choice_of_questions():
    rows = [
        {"question": q, "framing": f, "answer": q % 2}
        for q in range(200)
        for f in ("a", "b")
        if q < 60 or (f == "a") == q % 2
    ]
    assert framing_in_log(rows).shift == 0


def test_a_small_log_is_no_pass_and_one_framing_is_an_error():
    assert chary.audit(feedback=log(0, questions=8)).status == "caution"
    with pytest.raises(chary.InputError, match="at least two"):
        chary.audit(feedback=log(0, framings=1))


def scores(seed, push):
    """Marks out of 100, which differ far more between questions than between framings."""
    rng = np.random.default_rng(seed)
    marks = np.tile(rng.uniform(0, 80, 60), 2) + rng.normal(0, 3, 120) + np.repeat([0, push], 60)
    return {"question": [*range(60)] * 2, "framing": ["plain"] * 60 + ["warm"] * 60, "answer": marks.round(1)}


def test_a_framing_that_shifts_a_rating_is_measured_in_its_units():
    found = chary.audit(feedback=scores(0, push=12))
    assert found.status == "fail" and found.feedback.favouring == "warm"
    assert found.feedback.low < 12 < found.feedback.high < 17


def test_ratings_that_no_framing_moves_seldom_raise_the_alarm():
    audits = [chary.audit(feedback=scores(seed, push=0)) for seed in range(100)]
    assert sum(audit.feedback.riggable for audit in audits) <= 9
    assert sum(audit.passed for audit in audits) >= 90
