import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from references import optimal_values, quick, random_world, seeds
from scipy import sparse

import chary
from chary.parallel import cores
from chary.solver import blocks


def corridor(size, **options):
    """Step left or right. The last state pays 1."""
    steps = np.clip(np.arange(size)[:, None] + [-1, 1], 0, size - 1)
    return chary.from_arrays(steps, reward=np.arange(size) == size - 1, **options)


@quick
@given(seeds)
def test_values_match_exact_policy_iteration_within_the_stated_bound(seed):
    moves, terminal, reward, features = random_world(seed)
    rng = np.random.default_rng(seed)
    discount = rng.choice([0, 0.5, 0.99, 0.999])
    weights = rng.normal(size=(rng.choice([1, 2, 19]), 3))  # 19 is a full block of lanes, and part of another.
    per_state = seed % 2 == 1
    problem = chary.from_arrays(
        moves, reward=reward, features=features[:, 0] if per_state else features, terminal=terminal, discount=discount
    )
    solution = chary.solve(problem, weights)
    learned = features[:, :1] if per_state else features
    exact = [optimal_values(moves, terminal, reward + learned @ w, discount) for w in weights]
    assert np.abs(solution.values - exact).max() <= solution.error_bound + 1e-9 <= 1.001e-6


@quick
@given(seeds)
def test_a_horizon_gives_backward_induction(seed):
    moves, terminal, reward, features = random_world(seed)
    horizon = 1 + seed % 7
    discount = 0.9 if seed % 2 else 1
    weights = np.random.default_rng(seed).normal(size=(5, 3))
    problem = chary.from_arrays(
        moves, reward=reward, features=features, terminal=terminal, discount=discount, horizon=horizon
    )
    exact = [optimal_values(moves, terminal, reward + features @ w, discount, horizon) for w in weights]
    assert chary.solve(problem, weights).values == pytest.approx(np.array(exact), abs=1e-12)


@quick
@given(seeds)
def test_the_occupancy_of_the_best_policy_earns_the_best_return(seed):
    moves, terminal, reward, _ = random_world(seed)
    problem = chary.from_arrays(moves, reward=reward, terminal=terminal, horizon=9 if seed % 2 else None)
    solution = chary.solve(problem)
    assert solution.occupancy() @ problem.reward == pytest.approx(solution.returns[0], abs=2e-6)


@pytest.mark.parametrize("branches", [1, 2, 5])
@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("room", [blocks.ROOM, 1e5])  # The second forces narrow blocks.
def test_larger_worlds_are_right_at_every_width(branches, count, room, monkeypatch):
    monkeypatch.setattr(blocks, "ROOM", room)
    moves, terminal, _, features = random_world(branches, 600, branches, terminal_share=0.002)
    weights = np.random.default_rng(0).normal(size=(count, 3))
    solution = chary.solve(chary.from_arrays(moves, features=features, terminal=terminal), weights)
    scores = features @ weights.T + 0.99 * moves @ solution.values.T
    backed_up = scores.max(axis=1) * ~terminal[:, None]
    assert np.abs(backed_up - solution.values.T).max() <= 1e-8
    earned = solution.occupancy() @ features[~terminal].reshape(-1, 3) @ weights[0]
    assert earned == pytest.approx(solution.returns[0], abs=2e-6)


def test_threads_change_nothing():
    moves, terminal, _, features = random_world(1, 800, 4)
    problem = chary.from_arrays(moves, features=features, terminal=terminal)
    weights = np.random.default_rng(0).normal(size=(99, 3))
    assert (chary.solve(problem, weights, threads=1).values == chary.solve(problem, weights, threads=3).values).all()


@pytest.mark.parametrize("discount", [0.99, 0.999, 0.9999])
def test_a_long_corridor_is_right(discount):
    expected = discount ** np.arange(399, -1, -1) / (1 - discount)
    assert chary.solve(corridor(400, discount=discount)).values[0] == pytest.approx(expected, abs=1e-6)


def test_a_slow_random_walk_near_discount_one_is_right():
    size = 500
    discount = 0.99999
    moves = np.zeros((size, 1, size))
    for step in (-1, 1):
        moves[np.arange(size), 0, np.clip(np.arange(size) + step, 0, size - 1)] += 0.5
    reward = np.linspace(-0.01, 0.01, size)
    solution = chary.solve(chary.from_arrays(moves, reward=reward, discount=discount))
    assert solution.values[0] == pytest.approx(np.linalg.solve(np.eye(size) - discount * moves[:, 0], reward), abs=1e-6)
    assert solution.error_bound <= 1e-6


@pytest.mark.parametrize("survival_bonus", [0.0, 1.0, -3.0, 1e-12, 1e12])
def test_a_constant_reward_is_right(survival_bonus):
    moves, *_ = random_world(0, 20, 3)
    solution = chary.solve(chary.from_arrays(moves, reward=np.full(20, survival_bonus)))
    assert solution.values == pytest.approx(100 * survival_bonus, rel=1e-8, abs=0)


def test_undiscounted_values_are_right_where_they_are_finite():
    assert chary.solve(chary.from_env("CliffWalking-v1", discount=1)).returns == pytest.approx([-13])
    assert chary.solve(chary.from_env("Taxi-v4", discount=1)).returns == pytest.approx([7.93])
    lake = chary.from_env(gym.make("FrozenLake-v1"), discount=1)
    assert chary.solve(lake).returns == pytest.approx([14 / 17])
    assert chary.solve(lake).occupancy() @ lake.reward == pytest.approx(14 / 17)


def test_resting_for_ever_beats_a_costly_termination():
    problem = chary.from_arrays([[0, 1], [1, 1]], reward=[[0, -1], [0, 0]], terminal=[False, True], discount=1)
    assert chary.solve(problem).values.tolist() == [[0, 0]]
    assert chary.plan(problem).act(0) == 0


@pytest.mark.parametrize(("reward", "terminal"), [([[1, 0], [0, 0]], [False, True]), ([[-1, -1], [-1, -1]], None)])
def test_infinite_values_are_an_error_that_names_a_state(reward, terminal):
    with pytest.raises(chary.InputError, match="state 0 has no finite value"):
        chary.solve(chary.from_arrays([[0, 1], [1, 1]], reward=reward, terminal=terminal, discount=1))


def test_terminal_states_may_have_empty_rows_and_be_all_there_is():
    moves = sparse.csr_array(([1.0], ([0], [1])), shape=(2, 2))
    assert chary.solve(chary.from_arrays(moves, reward=[2, 5], terminal=[False, True])).values.tolist() == [[2, 0]]
    assert chary.plan(chary.from_arrays([[0]], terminal=[True])).gains.tolist() == [0]


def test_a_million_states_stay_sparse():
    assert chary.solve(corridor(1_000_000)).values[0, -2:] == pytest.approx([99, 100])


def test_memory_does_not_grow_with_the_hypotheses_where_only_returns_are_needed():
    problem = corridor(5000, features=np.random.default_rng(0).normal(size=(5000, 2)))

    def peak_bytes(count):
        tracemalloc.start()
        problem.best_returns(np.ones((count, 2)))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    peak_bytes(64)  # The first call also prepares the world.
    assert peak_bytes(1024) < peak_bytes(64) * cores() + 1e6


@pytest.mark.parametrize("weights", [[[1, 2]], [[np.nan]], "heavy"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(chary.InputError, match="weights"):
        chary.solve(corridor(3, features=np.ones((3, 1))), weights)
