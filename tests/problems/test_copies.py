import gymnasium as gym
import minigrid  # noqa: F401
import pytest

import chary


class Hall(gym.Env):
    """The observation hides the lamp, and `steps` is a mere clock."""

    action_space = gym.spaces.Discrete(3)  # Wait, walk on, or light the lamp
    observation_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        self.lamp = False
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        if action == 1:
            self.place = min(self.place + 1, 3)
        if action == 2:
            self.lamp = True
        return self.place, self.pay(), False, False, {}

    def pay(self):
        return float(self.place == 3 and self.lamp)


class Hasty(Hall):
    def pay(self):
        return super().pay() / self.steps


class Stochastic(Hall):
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
    env = gym.wrappers.TransformReward(Hall(), lambda reward: 4 * reward)
    assert chary.solve(chary.from_env(env, discount=0.5)).returns == pytest.approx([1])


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        (Hall(), {"key": lambda env: env.unwrapped.place}, "unfaithful"),
        (Hasty(), {}, "unfaithful"),
        (Stochastic(), {}, "random"),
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
    def snapshot(env):
        return env.unwrapped.place, env.unwrapped.lamp

    def restore(env, saved):
        env.unwrapped.place, env.unwrapped.lamp = saved

    problem = chary.from_env(Forgetful(), snapshot=snapshot, restore=restore)
    assert problem.n_states == 8


@pytest.mark.parametrize("name", ["DoorKey-5x5", "Unlock", "KeyCorridorS3R1"])
def test_a_minigrid_plan_works_in_the_real_environment(name):
    env = gym.make(f"MiniGrid-{name}-v0")
    env.reset(seed=4)
    plan = chary.plan(chary.from_env(env))
    for _ in range(39):
        _, reward, *_ = env.step(plan.act(env))
        if reward:
            break
    assert plan.impact is not None
    assert reward > 0.8
