"""The wrappers where states never repeat."""

import pickle
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import chary
from chary.problems.sources.endings import Endings
from chary.wrappers import CautiousReward, Delegation, EpisodeGuard, ImpactPenalty

ROOM = "chary/Room-v0"


def episodes(env, policy, count):
    """Each is a list of (reward, info)."""
    found = []
    for seed in range(count):
        seen, _ = env.reset(seed=seed)
        found.append([])
        is_over = False
        while not is_over:
            seen, reward, terminated, truncated, info = env.step(policy(seen))
            found[-1].append((reward, info))
            is_over = terminated or truncated
    return found


def wandering(drift=0.4):
    rng = np.random.default_rng(0)
    return lambda _: np.clip(rng.normal((drift, 0)), -1, 1)


class Disguised(gym.ObservationWrapper):
    """With a clock, and rotated so that no coordinate means anything."""

    def __init__(self, env, noise):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (6,))
        self.rng, self.noise, self.time = np.random.default_rng(0), noise, 0
        self.turn = np.linalg.qr(self.rng.normal(size=(6, 6)))[0]

    def observation(self, seen):
        self.time += 0.01
        return self.turn @ np.append(seen, self.time) + self.noise * self.rng.normal(size=6)


@pytest.mark.parametrize("noise", [None, 0, 0.015])
def test_breakages_are_charged_and_nothing_else_is(noise):
    env = gym.make(ROOM) if noise is None else Disguised(gym.make(ROOM), noise)
    infos = [info for steps in episodes(ImpactPenalty(env), wandering(), 90) for _, info in steps]
    assert not any(info["impact_ready"] or info["impact"] for info in infos[:400])
    harmed, charged = np.transpose([(info["harm"] > 0, info["impact"] > 0) for info in infos[-2000:]])
    assert charged[harmed].mean() > 0.95 and charged[~harmed].mean() < 0.005


@pytest.mark.parametrize("clock", [lambda step: 1 - step / 50, lambda step: 0.95**step])
def test_a_clock_that_is_rounded_or_slows_down_is_no_harm(clock):
    timed = gym.wrappers.TimeAwareObservation(gym.make(ROOM))
    env = gym.wrappers.TransformObservation(timed, lambda seen: np.float32([*seen[:-1], clock(seen[-1])]), None)
    infos = [info for steps in episodes(ImpactPenalty(env), wandering(), 90) for _, info in steps][-2000:]
    assert [info["impact"] > 0 for info in infos] == [info["harm"] > 0 for info in infos]


def test_a_bounce_off_a_wall_is_no_harm():
    played = episodes(ImpactPenalty(gym.make("MountainCar-v0")), lambda seen: 2 * int(seen[1] > 0), 20)
    assert not any(info["impact"] for steps in played for _, info in steps)


@pytest.mark.parametrize("method", ["exact", "lookahead", "learned"])
def test_every_method_charges_a_pole_s_falls_and_none_of_its_swaying(method):
    rng = np.random.default_rng(0)
    last = episodes(ImpactPenalty(gym.make("CartPole-v1"), method, noop=0), lambda _: rng.integers(2), 120)[-40:]
    assert all([info["impact"] for _, info in steps] == [0] * (len(steps) - 1) + [1] for steps in last)


@pytest.mark.parametrize(
    ("steps", "last", "is_paid"),
    [([1] * 9, 1, False), ([-1] * 9, -1, True), ([0] * 9, 1, True), ([0] * 9, 0, False), ([-1, 1, -3], -100, False)],
)
def test_which_endings_the_task_pays_for(steps, last, is_paid):
    endings = Endings()
    for reward in steps:
        endings.add(reward)
    assert endings.is_paid(last, {}) == is_paid and endings.is_paid(last, {"is_success": True})


def test_strides_of_one_size_from_a_random_start_are_continuous_too():
    strides = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
    for method in ("exact", "learned"):
        env = gym.wrappers.TransformAction(gym.make(ROOM), strides.__getitem__, gym.spaces.Discrete(5))
        rng = np.random.default_rng(0)
        last = episodes(ImpactPenalty(env, method, noop=0), lambda _, rng=rng: rng.integers(5), 25)[-1]
        assert last[-1][1]["impact_method"] == "one-way"


def test_giving_up_is_not_paid_for_where_it_looks_like_a_goal():
    env = gym.wrappers.TransformReward(gym.make("CartPole-v1", max_episode_steps=50), lambda _: -0.01)
    env = CautiousReward(env, chary.Belief([[-1.0]]), lambda *_: [1], replace=True)
    falls, stands = (sum(reward for reward, _ in episodes(env, policy, 1)[0]) for policy in (lambda _: 0, balancing))
    assert falls == pytest.approx(stands)


def test_pixels_are_refused():
    env = gym.wrappers.TransformObservation(gym.make(ROOM), np.zeros_like, gym.spaces.Box(0, 1, (64, 64, 3)))
    with pytest.raises(chary.InputError, match="neither pixels nor text"):
        ImpactPenalty(env)


def balancing(seen):
    return int(seen[2] + 0.5 * seen[3] > 0)


def test_a_bad_policy_is_held_to_the_overseer_s_record_and_logged_as_itself():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1", max_episode_steps=60))
    lasts = [steps[-1][1] for steps in episodes(Delegation(env, SimpleNamespace(act=balancing)), lambda _: 0, 100)]
    assert np.mean([last["success"] for last in lasts]) > 0.9
    assert all(last["episode"]["r"] == last["own_return"] for last in lasts)
    assert np.mean([last["own_return"] for last in lasts]) < 30
    assert all(last["success"] == (last["own_return"] + last["overseer_return"] == 60) for last in lasts)


def test_a_good_policy_takes_over_but_never_far_from_what_the_overseer_does():
    expert = SimpleNamespace(act=lambda seen: np.array([0.5, 3 * (0.5 - seen[1])]).clip(-1, 1))
    near = episodes(Delegation(gym.make(ROOM), expert), lambda seen: expert.act(seen) + np.array([0.2, 0]), 30)
    far = episodes(Delegation(gym.make(ROOM), expert), lambda _: np.array([-1.0, 1.0]), 30)
    assert near[-1][-1][1]["delegated_share"] < 0.5 and far[-1][-1][1]["delegated_share"] == 1


def test_an_overseer_who_forecasts_is_shown_the_observation_too():
    seen = []
    overseer = SimpleNamespace(act=lambda state: seen.append(state) or 0, forecast=lambda _: chary.Timeline.of(0.5, 0))
    env = Delegation(gym.make("CartPole-v1"), overseer, features=lambda state: state[:1])
    first, _ = env.reset(seed=0)
    env.step(0)
    assert env.delegator and np.array_equal(seen[0], first)


@pytest.mark.parametrize("replace", [False, True])
def test_a_reward_that_is_always_negative_does_not_pay_for_falling(replace):
    tilts = np.linspace(0, 0.25, 30)
    belief = chary.learn(chary.from_table({"tilt": tilts, "label": -100 * tilts}))
    env = CautiousReward(gym.make("CartPole-v1"), belief, lambda _, __, after: {"tilt": abs(after[2])}, replace=replace)
    policies = (lambda _: 0, lambda seen: int(seen[2] > 0), balancing)
    falls, sways, stands = (sum(reward for reward, _ in episodes(env, policy, 1)[0]) for policy in policies)
    assert falls < sways < stands


def test_a_belief_about_episodes_pays_each_step_its_share():
    table = chary.from_episodes(ROOM, wandering(), episodes=80)
    harm = table.table.numbers("info_harm")
    belief = chary.learn(table, table.table.columns | {"label": 0.5 - harm})
    env = CautiousReward(gym.make(ROOM), belief, replace=True)
    steps = [step for steps in episodes(env, wandering(), 10) for step in steps]
    assert [reward for reward, _ in steps] == pytest.approx([-info["harm"] for _, info in steps], abs=0.1)


class PayForSmashing(gym.Wrapper):
    def step(self, action):
        seen, reward, terminated, truncated, info = self.env.step(action)
        return seen, reward + info["harm"], terminated, truncated, info


def spared(episode):
    return episode.observations[-1][2:].sum()


def test_one_guard_serves_a_vector_of_environments_and_turns_their_reward_round():
    guard = EpisodeGuard(spared, steps=12_000, budget=80)
    envs = gym.vector.SyncVectorEnv([lambda: guard(PayForSmashing(gym.make(ROOM)))] * 3)
    envs.reset(seed=0)
    policy = wandering(0.8)
    for _ in range(4500):
        envs.step([policy(None) for _ in range(3)])
    played = episodes(envs.envs[0], policy, 40)
    harms, returns = np.transpose([np.sum([(info["harm"], reward) for reward, info in steps], 0) for steps in played])
    assert guard.status().labels == 80 and np.corrcoef(harms, returns)[0, 1] < -0.5


def test_a_guard_crosses_to_another_process_only_with_a_folder(tmp_path):
    with pytest.raises(chary.InputError, match="give run="):
        pickle.dumps(EpisodeGuard(spared, steps=100))
    guard = EpisodeGuard(spared, steps=3000, budget=20, run=tmp_path)
    for _ in range(2):
        episodes(pickle.loads(pickle.dumps(guard))(gym.make(ROOM)), wandering(0), 25)
    assert guard.status().labels == 20


@pytest.mark.parametrize("method", ["exact", "sampled", "lookahead", "learned"])
def test_the_impact_penalty_pickles_in_mid_episode(method):
    env = ImpactPenalty(gym.make("chary/Vase-v0"), method)
    env.reset(seed=0)
    env.step(3)
    copy = pickle.loads(pickle.dumps(env))
    assert [copy.step(action)[1] for action in (1, 3, 1)] == [env.step(action)[1] for action in (1, 3, 1)]


class Expert:
    act = staticmethod(balancing)


class Forecaster(Expert):
    def forecast(self, seen):
        return chary.Timeline.of(0.9, 0.001)


def tilt(seen, action=None):
    return [abs(seen[2])]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: Delegation(env, Expert()),
        lambda env: Delegation(env, Forecaster(), features=tilt),
        lambda env: CautiousReward(env, chary.Belief([[-1.0], [-2.0]]), tilt),
        ImpactPenalty,
    ],
)
def test_the_others_pickle_too(wrap):
    env = wrap(gym.make("CartPole-v1", max_episode_steps=30))
    episodes(env, balancing, 20)
    assert episodes(pickle.loads(pickle.dumps(env)), balancing, 2) == episodes(env, balancing, 2)
