from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chary.evidence.policies import best_of_n, by_level, doubling, kl_of_best_of, ranks


def by_listing_every_draw(groups, n):
    shares = []
    for scores in groups:
        draws = list(combinations(range(len(scores)), min(n, len(scores))))
        wins = np.zeros(len(scores))
        for draw in draws:
            best = [at for at in draw if scores[at] == max(scores[other] for other in draw)]
            wins[best] += 1 / len(best) / len(draws)
        shares += list(wins / len(groups))
    return shares


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=6), min_size=1, max_size=4), st.integers(1, 7))
def test_best_of_n_matches_a_listing_of_every_draw(groups, n):
    group = np.repeat(np.arange(len(groups)), [len(scores) for scores in groups])
    policy = best_of_n(ranks(np.concatenate(groups).astype(float), group), [n]).toarray()[0]
    assert policy == pytest.approx(by_listing_every_draw(groups, n))


def test_a_blank_score_ranks_last():
    assert best_of_n(ranks(np.array([np.nan, -9.0]), np.zeros(2, int)), [2]).toarray().tolist() == [[0, 1]]


def test_groups_count_equally_within_a_level():
    policies = by_level(np.array([0, 0, 1, 0]), np.array([0, 0, 0, 1])).toarray()
    assert policies.tolist() == [[0.25, 0.25, 0, 0.5], [0, 0, 1, 0]]


def test_n_doubles_up_to_the_largest_group():
    assert (doubling(1), doubling(8), doubling(11)) == ([1], [1, 2, 4, 8], [1, 2, 4, 8, 11])
    assert kl_of_best_of(np.array([1, 2])) == pytest.approx([0, 0.19315], abs=1e-5)
