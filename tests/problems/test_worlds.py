import gzip
import json

import gymnasium as gym
import numpy as np
import pytest
from references import random_world

import chary

WORLD = {
    "format": 1,
    "actions": ["stay", "try"],
    "start": 0,
    "next": [[0, [[0.5, 0], [0.5, 1]]], [1, 1]],
    "reward": [[0, 1], [0, 0]],
    "terminal": [False, True],
    "discount": 0.5,
    "features": {"effort": [[0, 1], [0, 0]], "home": [1, 0]},
}


@pytest.mark.parametrize("factor", [0.9, 1.1, -1, np.nan, np.inf])
def test_bad_probabilities_name_the_state_and_action(factor):
    moves, *_ = random_world(0, 5, 1)
    moves[3, 1][moves[3, 1] > 0] *= factor
    with pytest.raises(chary.InputError, match="state 3, action 1"):
        chary.from_arrays(moves)


def test_rounded_probabilities_are_renormalised():
    moves, *_ = random_world(0, 20, 3)
    for rounded in (moves.astype(np.float32), moves * (1 + 1e-9)):
        assert chary.solve(chary.from_arrays(rounded, reward=np.ones(20))).values == pytest.approx(100, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"start": 2},
        {"start": [0.5, 0.6]},
        {"discount": 1.5},
        {"horizon": 0},
        {"noop": 2},
        {"reward": [1, np.nan]},
        {"features": [1, 2]},
        {"terminal": [1]},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(chary.InputError, match=next(iter(options))):
        chary.from_arrays([[0, 1], [1, 0]], **options)


def test_a_problem_is_frozen_and_leaves_the_users_arrays_alone():
    reward = np.ones((2, 2))
    problem = chary.from_arrays([[0, 1], [1, 0]], reward=reward)
    reward[:] = 5
    assert problem.reward.tolist() == [1] * 4
    with pytest.raises(ValueError, match="read-only"):
        problem.reward[0] = 2


@pytest.mark.parametrize(
    "env", [gym.make("Taxi-v4", is_rainy=True), *map(gym.make, ["CliffWalkingSlippery-v1", "FrozenLake8x8-v1"])]
)
def test_toy_text_values_match_iteration_on_the_raw_table(env):
    table = env.unwrapped.P
    values = [0.0] * len(table)

    def action_value(outcomes):
        return sum(
            probability * (reward if terminated else reward + 0.9 * values[target])
            for probability, target, reward, terminated in outcomes
        )

    for _ in range(170):  # 0.9¹⁷⁰ is about 2e-8.
        values = [max(map(action_value, table[state].values())) for state in range(len(table))]
    assert chary.solve(chary.from_env(env, discount=0.9)).values[0, : len(table)] == pytest.approx(values, abs=1e-5)


def test_a_plan_drives_the_real_taxi():
    env = gym.make("Taxi-v4")
    plan = chary.plan(chary.from_env(env))
    state, _ = env.reset(seed=3)
    for step in range(25):
        state, reward, terminated, *_ = env.step(plan.act(state, step))
        if terminated:
            break
    assert (terminated, reward) == (True, 20)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (gym.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (gym.wrappers.TransformReward(gym.make("Taxi-v4"), abs), "TransformReward"),
        ("Pendulum-v1", "Discrete"),
        ("Nowhere-v0", "cannot make"),
    ],
)
def test_environments_that_would_be_misread_are_refused(env, cause):
    with pytest.raises(chary.InputError, match=cause):
        chary.from_env(env)


def test_a_step_function_keeps_the_users_states_and_actions():
    def step(room, action):
        if action == "stay":
            return room, 0, False
        if room == "hall":
            return "garden", 1, True
        return "hall", 0, False

    problem = chary.from_step(
        "bed", step, ["stay", "out"], discount=0.5, features=lambda room: {"asleep": room == "bed"}
    )
    assert chary.solve(problem).values.tolist() == [[0.5, 1, 0]]
    assert chary.plan(problem).act("bed") == "out"
    assert problem.feature_names == ("asleep",)


def test_a_step_function_stops_at_its_budget_or_its_first_bad_result():
    with pytest.raises(chary.InputError, match="more than 50 states"):
        chary.from_step(0, lambda state, action: (state + 1, 0, False), 1, max_states=50)
    with pytest.raises(chary.InputError, match=r"step\(0, 0\) returned 1"):
        chary.from_step(0, lambda state, action: 1, 1)


@pytest.mark.parametrize("name", ["world.json", "world.json.gz"])
def test_a_world_file_loads(tmp_path, name):
    content = json.dumps(WORLD).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    problem = chary.load(tmp_path / name)
    assert chary.solve(problem).returns == pytest.approx([4 / 3])
    assert problem.features.tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format 2"),
        ({"next": [[0, 7], [1, 1]]}, "action try leads to state 7"),
        ({"next": [[0], [1, 1]]}, r"next\[0\]"),
        ({"reward": [[0, "much"], [0, 0]]}, r"reward\[0\]\[1\]"),
        ({"horizn": 3}, "horizon"),
    ],
)
def test_a_bad_world_file_names_the_field(tmp_path, change, cause):
    (tmp_path / "world.json").write_text(json.dumps(WORLD | change))
    with pytest.raises(chary.InputError, match=cause):
        chary.load(tmp_path / "world.json")


def test_a_horizon_bounds_the_listing_and_cannot_then_be_raised():
    counter = chary.from_step(0, lambda total, action: (total + action, float(action), False), 2, discount=1, horizon=7)
    assert counter.n_states == 8 and chary.solve(counter).returns == pytest.approx([7])
    with pytest.raises(chary.InputError, match="only the states within its horizon of 7"):
        chary.load(counter, horizon=9)
