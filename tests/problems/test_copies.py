import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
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


class Ledge(Hall):
    """Lighting the lamp before the far end leaves the bounds."""

    def step(self, action):
        seen, reward, *_ = super().step(action)
        return seen, reward, False, (self.lamp and self.place < 3) or self.steps >= 40, {}


def test_the_environment_s_own_truncation_ends_an_episode_and_its_time_limit_does_not():
    assert chary.solve(chary.from_env(Ledge(), discount=0.5)).returns == pytest.approx([0.25])
    assert chary.from_env(Ledge()).terminal.sum() == 3


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.random() < 1e-6, lambda rng: rng.binomial(1, 1e-6), lambda _: np.random.rand() < 1e-6]
)
def test_a_one_in_a_million_accident_is_refused(draw):
    class Rickety(Hall):
        def pay(self):
            return -1e9 * draw(self.np_random)

    with pytest.raises(chary.InputError, match="is random"):
        chary.from_env(Rickety())


def test_an_environment_that_was_reset_without_a_seed_is_listed_from_where_it_stands():
    env = Hall()
    env.reset()
    env.step(2)
    env.P = 101.3  # A pressure, and no table of transitions
    assert chary.from_env(env).n_states == 4


class Diary(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.actions = []

    def step(self, action):
        self.actions.append(action)
        return self.env.step(action)


def test_neither_a_log_nor_a_time_limit_below_it_is_part_of_the_state():
    assert chary.from_env(Diary(gym.wrappers.TimeLimit(Hall(), 2))).n_states == 8


def test_several_rewards_at_once_are_refused_by_name():
    with pytest.raises(chary.InputError, match="2 rewards on each step"):
        chary.from_env(gym.wrappers.TransformReward(Hall(), lambda reward: np.array([reward, 0])))


def test_a_babyai_plan_carries_out_its_mission():
    env = gym.make("BabyAI-GoToObjS4-v0")
    env.reset(seed=1)
    plan = chary.plan(chary.from_env(env))
    assert any(env.step(plan.act(env))[1] > 0.5 for _ in range(6))


def test_an_audit_of_generated_levels_says_how_many_it_saw():
    assert "5 layouts were sampled" in str(chary.audit(chary.load("MiniGrid-LavaGapS5-v0")))
