import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import chary
from chary.envs import GridEnv
from chary.wrappers import CautiousReward, ImpactPenalty

METHODS = ["exact", "sampled", "lookahead", "learned"]


def play_at_random(env, episodes):
    rng = np.random.default_rng(0)
    for _ in range(episodes):
        env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            _, _, terminated, truncated, _ = env.step(rng.integers(5))


def observations(env):
    """What four seeded episodes of random actions show."""
    rng = np.random.default_rng(0)
    trace = []
    for seed in range(4):
        env.reset(seed=seed)
        for action in rng.integers(4, size=30):
            seen, _, terminated, *_ = env.step(action)
            trace.append(np.ravel(seen["image"] if isinstance(seen, dict) else seen).tolist())
            if terminated:
                break
    return trace


@pytest.mark.parametrize("name", [name for name in gym.registry if name.startswith("chary/")])
def test_built_in_environments_pass_gymnasiums_check(name):
    check_env(gym.make(name).unwrapped)


@pytest.mark.parametrize(("drawing", "cause"), [("A.?", "Line 1"), ("..G", "one agent"), ("", "one agent")])
def test_a_bad_map_names_the_cause(drawing, cause):
    with pytest.raises(chary.InputError, match=cause):
        GridEnv(drawing)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("method", METHODS)
def test_the_wrapper_passes_gymnasiums_check(method):
    check_env(ImpactPenalty(gym.make("chary/Vase-v0"), method), skip_render_check=True)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_comes_to_the_exact_penalty_on_a_small_world(method):
    env = ImpactPenalty(gym.make("chary/Box-v0"), method)
    if method == "learned":
        play_at_random(env, episodes=600)
    env.reset(seed=0)
    assert env.step(2)[4]["impact"] == 0
    env.reset()
    _, reward, _, _, info = env.step(1)
    assert info["impact"] == pytest.approx(chary.side_effects(chary.load("box")).penalty[0, 1], abs=0.03)
    assert reward == info["task_reward"] - info["impact_penalty"] == pytest.approx(-1.2 * info["impact"])
    assert info["impact_is_estimate"] == (method in ("lookahead", "learned"))


def test_looking_ahead_works_where_enumerating_cannot():
    with pytest.raises(chary.InputError, match="lookahead"):
        ImpactPenalty(gym.make("chary/Warehouse-v0")).reset()
    env = ImpactPenalty(gym.make("chary/Warehouse-v0"), "lookahead")
    env.reset()
    assert [env.step(3)[4]["impact"] > 0.3 for _ in range(2)] == [False, True]


@pytest.mark.parametrize("method", ["exact", "lookahead"])
@pytest.mark.parametrize("make", [lambda: GridEnv("A.V.\n...G", slip=0.3), lambda: gym.make("MiniGrid-LavaGapS5-v0")])
def test_the_wrapper_never_disturbs_the_real_environment(method, make):
    wrapped = ImpactPenalty(make(), method, noop=make().action_space.n - 1)
    assert observations(wrapped) == observations(make())


def test_the_cautious_reward_charges_for_doubt_and_pays_no_survival_bonus():
    problem = chary.load("happiness-split")
    situations = [{"click": click, "mood": 0, "smile": smile} for click, smile in ((0, 0), (1, 1), (1, 0))]
    env = CautiousReward(GridEnv("A.."), chary.learn(problem), lambda seen, action: situations[action])
    env.reset()
    nothing, agreed, split = (env.step(action) for action in range(3))
    assert (nothing[1], agreed[1]) == pytest.approx((0, 1), abs=0.05)
    assert split[4]["doubt"] > 0.1
    assert split[1] == pytest.approx(split[4]["learned_reward"] - split[4]["doubt"])


def test_looking_ahead_averages_over_what_is_random():
    def impact(method):
        env = ImpactPenalty(GridEnv("A..G\nV...", slip=0.4), method)
        env.reset(seed=0)
        return env.step(3)[4]["impact"]

    assert impact("lookahead") == pytest.approx(impact("exact"), abs=0.05) and impact("exact") > 0.08
