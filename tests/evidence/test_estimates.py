import numpy as np
import pytest
from scipy import sparse, stats

from chary.evidence.estimates import Estimates
from chary.evidence.predictions import cross_fitted
from chary.evidence.samples import Sample, combined, least_balanced

GROUPS = np.arange(400) // 4
EVERYONE = sparse.csr_array(np.full((1, 400), 1 / 400))


def test_with_no_model_one_label_a_group_gives_students_interval():
    values = np.random.default_rng(0).normal(size=30)
    found = Estimates(EVERYONE, GROUPS, Sample(4 * np.arange(30), values, np.ones(30)), np.zeros(400)).of_policy(0)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.value - found.margin(0.025), found.value + found.margin(0.025)) == pytest.approx((low, high))


def test_a_wrong_model_and_an_uneven_design_bias_nothing():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=400)
    probabilities = np.where(truth > 0, 0.4, 0.1)
    found = []
    for _ in range(300):
        rows = np.flatnonzero(rng.random(400) < probabilities)
        sample = Sample(rows, truth[rows], 1 / probabilities[rows])
        found.append(Estimates(EVERYONE, GROUPS, sample, 5 - truth).of_policy(0))
    assert np.mean([each.value for each in found]) == pytest.approx(truth.mean(), abs=0.05)
    assert np.mean([abs(each.value - truth.mean()) < each.margin(0.025) for each in found]) > 0.92


def test_a_policy_that_goes_where_no_label_is_has_no_interval():
    last = sparse.csr_array(np.eye(1, 400, 399))
    sample = Sample(np.arange(50), np.arange(50.0), np.ones(50))
    assert Estimates(last, GROUPS, sample, np.zeros(400)).of_policy(0).error == np.inf


def test_no_prediction_uses_a_label_of_its_own_group():
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(400, 3)), np.arange(0, 400, 3)
    values = x[rows, 0].clip(-1, 1)
    changed = np.where(GROUPS[rows] == 0, -values, values)
    one, other = (cross_fitted([x], GROUPS, Sample(rows, each, np.ones(len(rows)))) for each in (values, changed))
    assert one[:4] == pytest.approx(other[:4]) and not np.allclose(one[4:], other[4:])
    assert np.corrcoef(one, x[:, 0])[0, 1] > 0.9


def test_rows_that_were_chosen_stand_only_for_themselves():
    chosen, drawn = Sample(np.array([0]), np.ones(1), np.zeros(1)), Sample(np.array([3, 7]), np.ones(2), np.ones(2))
    assert combined([chosen, drawn], 11).weights.tolist() == [1, 5, 5]


def test_a_one_sided_sample_is_told_from_a_random_one():
    rng = np.random.default_rng(0)
    traits = {"colour": rng.integers(3, size=400), "size": rng.integers(2, size=400)}

    def tested(rows):
        return least_balanced(Sample(rows, np.zeros(40), np.ones(40)), traits, GROUPS, np.zeros(400, int))

    trait, p_value = tested(np.flatnonzero(traits["size"])[::4][:40])
    assert trait == "size" and p_value < 1e-6
    assert sum(tested(rng.choice(400, 40, replace=False))[1] < 0.05 for _ in range(200)) <= 15
