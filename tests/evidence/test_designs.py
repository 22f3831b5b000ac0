from collections import Counter

import numpy as np
import pytest

from chary.evidence.designs import draw_comparisons, draw_rows, draw_with_rivals

WEIGHTS = np.array([9, 1, 2, 0, 3, 1, 1, 4, 2, 2, 1, 1.0])
GROUPS = np.arange(12) // 3


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: draw_rows(WEIGHTS, 5, GROUPS, rng),
        lambda rng: draw_with_rivals(WEIGHTS, 4, GROUPS, rng),
        lambda rng: draw_with_rivals(WEIGHTS, 10, GROUPS, rng),
        lambda rng: draw_comparisons(WEIGHTS, 2, GROUPS, rng),
    ],
)
def test_each_question_comes_up_as_often_as_its_stated_probability(draw):
    rng, seen, stated = np.random.default_rng(0), Counter(), {}
    for _ in range(2000):
        rows, probabilities = draw(rng)
        questions = [frozenset(np.ravel(each).tolist()) for each in rows]
        assert len(set(questions)) == len(questions)
        seen.update(questions)
        stated.update(zip(questions, probabilities, strict=True))
    assert {question: count / 2000 for question, count in seen.items()} == pytest.approx(stated, abs=0.035)


def test_asking_for_more_than_there_is_gives_everything_that_matters():
    rows, probabilities = draw_rows(WEIGHTS, 50, GROUPS, np.random.default_rng(0))
    assert sorted(rows) == [0, 1, 2, *range(4, 12)] and (probabilities == 1).all()
