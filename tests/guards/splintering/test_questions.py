import numpy as np
import pytest
from references import rated_table

import chary
from chary.guards.splintering.questions import worth_asking
from chary.oversight.sheets import question_sheet
from chary.rewards.binding import bind


def test_the_best_question_has_the_value_that_the_formula_gives():
    columns = {"group": [0, 0, 1, 1], "a": [1, -1, 0, 0], "b": [0, 0, 0.1, -0.1]}
    belief = chary.Belief([[1, 1], [-1, 1]], noise=1e-3)
    (question,) = chary.questions(chary.from_table(columns), belief, 1)
    assert question.group == 0
    assert question.value == pytest.approx(np.sqrt(2 / np.pi) / 2, rel=0.08)  # E|z|, in one group of two


def test_no_question_repeats_one_in_the_batch_or_in_the_labels(tmp_path):
    columns, labels, _ = rated_table(groups=8, count=30)
    problem = chary.from_table(columns)
    chary.learn(problem, labels).save(tmp_path / "belief.json")
    asked = chary.questions(problem, chary.Belief.load(tmp_path / "belief.json"), 99)
    everything = [(q.group, q.candidate) for q in asked] + list(zip(labels["group"], labels["candidate"], strict=True))
    assert sorted(everything) == list(np.ndindex(8, 5))


def test_comparisons_run_out_without_repeating():
    problem = chary.from_table(rated_table(groups=2, width=3, count=0)[0])
    belief = chary.learn(problem, {"group": [0], "winner": [2], "loser": [0]})
    asked = chary.questions(problem, belief, 99)
    assert sorted((q.group, q.candidate, q.other) for q in asked) == [
        (0, 0, 1),
        (0, 1, 2),
        (1, 0, 1),
        (1, 0, 2),
        (1, 1, 2),
    ]


@pytest.mark.parametrize("kind", ["rating", "comparison"])
def test_answers_in_a_world_close_the_gap_until_no_more_are_worth_it(kind):
    problem, answers = chary.load("happiness-split"), []
    belief = first = chary.learn(problem)
    assert worth_asking(bind(problem, belief), chary.questions(problem, belief, kind=kind))
    for _ in range(2):
        sheet = question_sheet(problem, chary.questions(problem, belief, 4, kind=kind), kind)
        if kind == "rating":
            answers.append(sheet | {"label": sheet["smile"]})
        elif "smile a" in sheet:
            answers.append(
                sheet | {"better": ["ab"[b > a] for a, b in zip(sheet["smile a"], sheet["smile b"], strict=True)]}
            )
        belief = chary.learn(problem, answers)
    assert chary.splintering(problem, belief).gap < chary.splintering(problem, first).gap / 10
    assert not worth_asking(bind(problem, belief), chary.questions(problem, belief))
