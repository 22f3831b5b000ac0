import numpy as np
import pytest
from hypothesis import given
from references import all_policies, cvar_by_occupancy_lp, policy_values, quick, random_world, seeds
from scipy import optimize, special

import chary


def small_case(seed):
    rng, (moves, terminal, reward, features) = np.random.default_rng(seed), random_world(seed, 4)
    belief = chary.Belief(rng.normal(size=(6, 3)), rng.dirichlet(np.ones(6)))
    problem = chary.from_arrays(moves, reward=reward, features=features, terminal=terminal, discount=0.9, noop=0)
    rewards = reward + np.moveaxis(features @ belief.weights.T, 2, 0)
    returns = np.array(
        [[policy_values(moves, terminal, r, 0.9, policy)[0] for policy in all_policies(moves)] for r in rewards]
    )
    return problem, belief, returns, (moves, terminal, rewards)


@quick
@given(seeds)
def test_the_gap_equals_brute_force(seed):
    problem, belief, returns, _ = small_case(seed)
    expected = belief.probabilities @ returns.max(axis=1) - (belief.probabilities @ returns).max()
    assert chary.splintering(problem, belief).gap == pytest.approx(expected, abs=3e-6)


@quick
@given(seeds)
def test_cvar_and_worst_case_plans_equal_the_occupancy_lp(seed):
    problem, belief, returns, arrays = small_case(seed)
    for caution, tail in (("cvar", 0.3), ("cvar", 1), ("worst", belief.probabilities.min())):
        plan = chary.plan(problem, belief, caution=caution, tail=tail, impact=0)
        best = cvar_by_occupancy_lp(*arrays, returns[:, 0], belief.probabilities, tail, 0.9)
        assert plan.value == pytest.approx(best, abs=1e-5)
        assert best - plan.value - 1e-7 <= plan.certificate < 1e-5


@quick
@given(seeds)
def test_the_smooth_plan_is_the_best_mixture_of_all_policies(seed):
    problem, belief, returns, _ = small_case(seed)
    found, gains = chary.splintering(problem, belief), returns - returns[:, :1]
    if found.gap:
        scale, plan = found.gap / found.relative_gap, chary.plan(problem, belief, impact=0)
        tilt = special.softmax(np.log(belief.probabilities) - plan.gains / scale)
        # The objective is concave, so it is at its maximum where no policy improves it to first order.
        assert (tilt @ gains).max() - tilt @ plan.gains < 1e-5
        assert optimize.nnls(np.vstack([gains, np.ones(gains.shape[1])]), np.append(plan.gains, 1))[1] < 1e-6


def test_a_mixture_is_drawn_once_for_each_episode():
    problem = chary.from_arrays([[0, 0]], features=[np.eye(2)], horizon=1)
    plan = chary.plan(problem, chary.Belief(np.eye(2)), caution="worst")
    assert plan.shares == pytest.approx([0.5, 0.5])
    assert {plan.episode(seed).act(0, 0) for seed in range(20)} == {0, 1}
    with pytest.raises(chary.InputError, match="episode"):
        plan.act(0, 0)


@quick
@given(seeds)
def test_table_picks_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    groups, x, weights = rng.integers(6, size=40), rng.normal(size=(40, 3)), rng.normal(size=(10, 3)) + 0.5
    problem = chary.from_table({"group": groups, "x": x})
    gains = (x - [x[groups == group].mean(axis=0) for group in groups]) @ weights.T
    scale, ordered = np.sqrt(np.mean(gains**2)), np.sort(gains, axis=1)
    rules = {
        "mean": gains.mean(axis=1),
        "worst": ordered[:, 0],
        "cvar": ordered[:, :3] @ [0.4, 0.4, 0.2],
        "smooth": -np.exp(-gains / scale).sum(axis=1),
    }
    for caution, scores in rules.items():
        plan = chary.plan(problem, chary.Belief(weights), caution=caution, tail=0.25)
        assert plan.picks == {group: np.argmax(np.where(groups == group, scores, -np.inf)) for group in groups}
        assert plan.gains == pytest.approx(gains[list(plan.picks.values())].mean(axis=0))


def test_an_impossible_hypothesis_has_a_gain_but_no_say():
    plan = chary.plan(chary.from_table({"x": [0, 2]}), chary.Belief([[1], [-9]], [1, 0]), caution="worst")
    assert (plan.picks, plan.gains.tolist()) == ({"all": 1}, [1, -9])


def test_a_dreadful_baseline_does_not_hide_two_destinations():
    row, column = np.divmod(np.arange(500) // 20, 5)
    taxi = chary.from_env(
        "Taxi-v4", features={"red": 3.0 * (row == 0) * (column == 0), "green": 3.0 * (row == 0) * (column == 4)}
    )
    result = chary.audit(taxi, chary.Belief(np.eye(2)))
    assert result.splintering.relative_gap > 0.5
    assert result.status == "fail"


def test_caution_is_fitted_from_choices_and_keeps_a_floor():
    problem, belief = chary.from_table({"sure": [0, 1, 0], "risky": [0, 0, 1]}), chary.Belief([[1, 2.7], [1, -0.1]])
    gambles = {"sure": np.linspace(0.05, 0.6, 12), "low": [0] * 12, "high": [1] * 12, "chance": [0.5] * 12}
    timid, bold = (chary.plan(problem, belief, choices=gambles | {"chose": [word] * 12}) for word in ("sure", "risky"))
    assert (timid.picks, bold.picks) == ({"all": 1}, {"all": 2})
    assert "0.5 times" in bold.notes[0]


def test_with_discount_one_an_endless_baseline_or_idle_feature_does_no_damage():
    features = [[[0, 0], [1, 0], [0, 1]], [[0, 0]] * 3]
    problem = chary.from_arrays(
        [[0, 1, 1], [1] * 3], reward=[-1, 0], features=features, terminal=[0, 1], discount=1, noop=0
    )
    assert chary.splintering(problem, chary.Belief(np.eye(2) / 1000)).relative_gap < 0.01
    looping = chary.from_arrays([[1, 1], [1, 1]], features=[[[1, 0], [0, 0]], [[0, 1]] * 2], discount=1)
    assert chary.plan(looping, chary.Belief([[1, 0]])).gains == pytest.approx([0.5])
