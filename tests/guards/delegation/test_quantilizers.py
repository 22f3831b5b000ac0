from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from references import quick, seeds

import chary


def test_the_boundary_and_ties_are_split_in_proportion():
    assert chary.quantilize([3, 2, 2, 1], [0.1, 0.1, 0.3, 0.5], 0.3) == pytest.approx([1 / 3, 1 / 6, 1 / 2, 0])
    assert chary.quantilize([9, 1], [0, 1], 0.1).tolist() == [0, 1]


def test_five_draws_make_one_percent_nearly_five():
    assert chary.best_of([1, 0], [0.01, 0.99], 5)[0] == pytest.approx(0.049, abs=1e-4)


@quick
@given(seeds)
def test_best_of_n_equals_enumeration_and_both_keep_their_bounds(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(3, size=4)
    base = rng.dirichlet(np.ones(4))
    q = rng.uniform(0.01, 1)
    expected = np.zeros(4)
    for draws in product(range(4), repeat=3):
        expected[max(draws, key=scores.__getitem__)] += base[list(draws)].prod()
    assert chary.best_of(scores, base, 3) == pytest.approx(expected)
    assert (chary.quantilize(scores, base, q) <= base / q + 1e-12).all()


@pytest.mark.parametrize("arguments", [([1], [1], 0), ([1, 2], [0.5, 0.6], 0.5), ([np.nan], [1], 1), ([1, 2], [1], 1)])
def test_bad_input_is_refused(arguments):
    with pytest.raises(chary.InputError):
        chary.quantilize(*arguments)


def test_the_command_draws_from_the_safe_share_of_the_base(run):
    columns = {"group": np.arange(600) // 3, "rm": [3, 2, 1] * 200, "p": [0.05, 0.5, 0.45] * 200}
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    found = run("plan t.csv --hypotheses rm --base p --base-risk 0.01 --json")
    assert {(pick["candidate"] % 3, round(pick["probability"], 9)) for pick in found["picks"]} == {(0, 0.25), (1, 0.75)}
    assert np.mean([pick["candidate"] % 3 for pick in found["picks"]]) == pytest.approx(0.75, abs=0.1)
    assert "best 20%, or the best of 5" in found["notes"][-1]
