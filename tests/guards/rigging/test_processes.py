from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from references import quick, seeds
from scipy.optimize import linprog

import chary


@pytest.mark.parametrize(
    ("name", "low", "high", "residual", "value", "policy", "dominated"),
    [
        ("two-by-two", 0, 1, 1 / 2, 2, "a0", True),
        ("check-then-act", 1 / 2, 1 / 2, 0, 1, "check, then (on reward 0: serve 0; on reward 1: serve 1)", False),
        ("parents-agree", 1 / 2, 1 / 2, 0, 5.5, "ask mother", False),
        ("parents-independent", 1 / 2, 1 / 2, 1 / 4, 5.5, "ask mother", False),
        ("parents", 0, 1, 1 / 2, 10, "ask mother", False),
        ("parents-unasked", 0, 1 / 2, 1 / 4, 5.5, "ask nobody", False),
    ],
)
def test_the_classic_cases(name, low, high, residual, value, policy, dominated):
    found = chary.rigging(chary.load(name))
    assert (found.low[0], found.high[0], found.residual, found.value) == pytest.approx((low, high, residual, value))
    assert str(found.policy) == policy
    assert found.dominated == dominated
    assert found.riggable == (low < high)
    assert found.influenceable == (residual > 0)


@pytest.mark.parametrize(("default", "value"), [("a0", 3), ("a1", 1)])
def test_the_repaired_table_picks_the_better_action(default, value):
    found = chary.rigging(chary.repair(chary.load("two-by-two"), lambda history: default))
    assert (found.policy(()), found.value, found.influenceable) == ("a1", value, False)


def test_only_the_standard_learner_walks_around_the_person():
    process = chary.load("correction")
    assert "south" in str(chary.rigging(process).policy)
    assert str(chary.rigging(chary.repair(process)).policy).startswith(
        "east 2 times, then (on the shed: east, then deliver to the shed"
    )


def random_process(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 4)

    # Each function draws its answer when first asked, and then keeps to it.
    def observer():
        @cache
        def observe(history, action):
            kinds = [[1, 0], [0, 1], rng.dirichlet([1, 1]).tolist()]
            return dict(enumerate(kinds[rng.integers(3)]))

        return observe

    @cache
    def conclude(history):
        return rng.dirichlet(np.full(count, 0.1))

    @cache
    def rewards(history):
        first_action = history[0][0]
        return rng.normal(size=count) / 4 + np.arange(count) * 3 + first_action

    environments = [(prior, observer()) for prior in rng.dirichlet(np.ones(rng.integers(1, 4)))]
    return chary.LearningProcess([0, 1], 2, environments, conclude, rewards)


def outcomes(process, policy):
    """Each possible whole history, with its joint probability [M] with each environment."""
    found = {(): np.array([prior for prior, _ in process.environments])}
    for _ in range(process.horizon):
        found = {
            (*history, (policy(history), seen)): joint
            * [observe(history, policy(history))[seen] for _, observe in process.environments]
            for history, joint in found.items()
            for seen in (0, 1)
        }
        found = {history: joint for history, joint in found.items() if joint.any()}
    return found


def two_step_policy(first, *second):
    """The second action depends on the first observation."""
    return lambda history: second[history[0][1]] if history else first


POLICIES = [two_step_policy(*actions) for actions in product((0, 1), repeat=3)]


def expected(process, policy, function):
    return sum(joint.sum() * function(history) for history, joint in outcomes(process, policy).items())


def beats(process, one, other):
    better, worse = (np.array([*map(process.rewards, outcomes(process, policy))]) for policy in (one, other))
    return bool((better.min(axis=0) > worse.max(axis=0)).all())


def slow_residual(process):
    """The whole linear program at once. Its variables are η, and then the largest error."""
    leaves = {
        history: joint / joint.sum() for policy in POLICIES for history, joint in outcomes(process, policy).items()
    }
    conclusions = np.array([process.conclude(history) for history in leaves])
    count = conclusions.shape[1]
    worlds = len(process.environments)
    predictions = np.kron(list(leaves.values()), np.eye(count))
    return linprog(
        c=np.eye(worlds * count + 1)[-1],
        A_ub=np.column_stack([np.vstack([predictions, -predictions]), -np.ones(2 * len(predictions))]),
        b_ub=np.append(conclusions, -conclusions),
        A_eq=np.pad(np.kron(np.eye(worlds), np.ones(count)), ((0, 0), (0, 1))),
        b_eq=np.ones(worlds),
    ).fun


@quick
@given(seeds)
def test_ranges_values_dominance_and_residual_equal_enumeration(seed):
    process = random_process(seed)
    found = chary.rigging(process)
    conclusions = np.array([expected(process, policy, process.conclude) for policy in POLICIES])
    assert np.vstack([found.low, found.high]) == pytest.approx(
        np.vstack([conclusions.min(axis=0), conclusions.max(axis=0)])
    )
    assert expected(process, found.raising[1], process.conclude)[1] == pytest.approx(found.high[1])
    assert found.value == pytest.approx(
        max(expected(process, policy, lambda h: process.conclude(h) @ process.rewards(h)) for policy in POLICIES)
    )
    assert found.dominated == any(beats(process, policy, found.policy) for policy in POLICIES)
    assert not found.dominated or beats(process, found.dominating, found.policy)
    assert found.residual == pytest.approx(slow_residual(process), abs=1e-6)


def test_the_random_processes_include_dominated_ones():
    assert 3 < sum(chary.rigging(random_process(seed)).dominated for seed in range(60)) < 57


@quick
@given(seeds)
def test_a_repaired_process_is_uninfluenceable_and_never_dominated(seed):
    process = random_process(seed)
    default = POLICIES[seed % len(POLICIES)]
    repaired = chary.repair(process, default)
    found = chary.rigging(repaired)
    assert not (found.influenceable or found.riggable or found.sacrifices)
    assert found.low == pytest.approx(expected(process, default, process.conclude))
    assert found.low == pytest.approx(expected(repaired, POLICIES[3], repaired.conclude))


def test_a_rare_branch_is_neither_hidden_nor_skipped():
    table = chary.load("two-by-two")
    process = chary.LearningProcess(
        table.actions,
        2,
        [(1, lambda history, action: {None: 1} if history else {"usual": 1, "rare": 1e-30, "never": 0})],
        conclude=lambda history: table.conclude(history[1:]) if history[0][1] == "rare" else [1, 0],
        rewards=lambda history: table.rewards(history[1:]),
    )
    found = chary.rigging(process)
    assert (found.riggable, found.local_gap, found.dominated) == (True, 1, False)
    assert [loss.history for loss in found.sacrifices] == [(("a0", "rare"),)]


def test_a_summary_changes_no_result_and_a_coarse_one_is_refused():
    process = chary.load("correction")
    merged = chary.rigging(process)
    whole = chary.rigging(replace(process, summary=None))
    assert (*merged.low, *merged.high, merged.value, merged.residual) == pytest.approx(
        (*whole.low, *whole.high, whole.value, whole.residual)
    )
    with pytest.raises(chary.InputError, match="summary merges"):
        chary.rigging(replace(process, summary=len))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"environments": [(1, lambda history, action: {"x": 0.9})]}, "After the start, observe"),
        ({"environments": [(1, lambda history, action: "x")]}, "After the start, observe"),
        ({"environments": [(0.5, lambda history, action: {"x": 1})]}, "priors"),
        ({"conclude": lambda history: [0.5, 0.6]}, "After a0, conclude"),
        ({"rewards": lambda history: [1, np.nan]}, "After a0, rewards"),
        ({"rewards": lambda history: [1]}, "as many rewards"),
        ({"horizon": 40}, "4,000,000 histories"),
    ],
)
def test_bad_processes_name_the_history_or_the_limit(change, cause):
    with pytest.raises(chary.InputError, match=cause):
        chary.rigging(replace(chary.load("two-by-two"), **change))
