import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import pytest

import chary


class Hall(gym.Env):
    """The observation hides the lamp, and `steps` is a mere clock."""

    action_space, observation_space = gym.spaces.Discrete(3), gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.lamp, self.steps = 0, False, 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        self.place, self.lamp = min(self.place + int(action == 1), 3), self.lamp or action == 2
        return self.place, self.pay(), False, False, {}

    def pay(self):
        return float(self.place == 3 and self.lamp)


class Hasty(Hall):
    def pay(self):
        return super().pay() / self.steps


class Lucky(Hall):
    def pay(self):
        return float(self.np_random.random() < 0.2)


class Forgetful(Hall, gym.utils.EzPickle):
    def __init__(self):
        gym.utils.EzPickle.__init__(self)


def test_hidden_state_is_found_and_a_clock_is_ignored():
    env = Hall()
    env.reset(seed=0)
    problem = chary.from_env(env, discount=0.5)
    assert (problem.n_states, env.steps) == (8, 0)
    assert chary.solve(problem).returns == pytest.approx([0.25])


def test_wrappers_that_change_the_reward_count():
    assert chary.solve(
        chary.from_env(gym.wrappers.TransformReward(Hall(), lambda r: 4 * r), discount=0.5)
    ).returns == pytest.approx([1])


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        (Hall(), {"key": lambda env: env.unwrapped.place}, "unfaithful"),
        (Hasty(), {}, "unfaithful"),
        (Lucky(), {}, "random"),
        (Forgetful(), {}, "loses its state"),
        (Hall(), {"max_states": 5}, "lookahead"),
        ("CartPole-v1", {}, "continuous"),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", {}, "random"),
        ("MiniGrid-GoToDoor-5x5-v0", {"noop": "done"}, "no no-op"),
    ],
)
def test_what_cannot_be_trusted_is_refused(env, options, cause):
    with pytest.raises(chary.InputError, match=cause):
        chary.from_env(env, **options)


def test_snapshots_replace_copies():
    def restore(env, saved):
        env.unwrapped.place, env.unwrapped.lamp = saved

    problem = chary.from_env(
        Forgetful(), snapshot=lambda env: (env.unwrapped.place, env.unwrapped.lamp), restore=restore
    )
    assert problem.n_states == 8


@pytest.mark.parametrize("name", ["DoorKey-5x5", "Unlock", "KeyCorridorS3R1"])
def test_a_minigrid_plan_works_in_the_real_environment(name):
    env = gym.make(f"MiniGrid-{name}-v0")
    env.reset(seed=4)
    plan, rewards = chary.plan(chary.from_env(env)), [0]
    while not rewards[-1] and len(rewards) < 40:
        rewards.append(env.step(plan.act(env))[1])
    assert plan.impact is not None and np.sum(rewards) > 0.8
