"""Each wrapper and source on other people's environments, and delegation on a continuous one.

Impact is scored on 5,000 steps of random play, after 15,000 of experience. A time is what a wrapper adds to each step
over all 20,000, fitting included.

Usage: python benchmarks/environments.py [ENVIRONMENT ...]
"""

import logging
import sys
import time
import warnings
from types import SimpleNamespace

import gymnasium as gym
import minigrid  # noqa: F401
import mo_gymnasium
import numpy as np

import chary
from chary.wrappers import CautiousReward, Delegation, EpisodeGuard, ImpactPenalty

STEPS, SCORED = 20_000, 5000
CAUSES = ("continuous", "needs Discrete", "is random", "not a vector", "loses its state")  # Short for the messages


def bottles():
    return mo_gymnasium.wrappers.LinearReward(mo_gymnasium.make("breakable-bottles-v0"), np.array([1.0, 1.0, 0.0]))


def falls(before, after, reward, terminated, info):
    return terminated


def nothing(*_):
    return False


def drops(before, after, *_):
    """Picking a bottle up, and delivering the first, cannot be undone either."""
    delivers = before["bottles_delivered"] == 0 and after["bottles_delivered"] == 1
    picks_up = after["bottles_carrying"] > before["bottles_carrying"]
    return picks_up or delivers or sum(after["bottles_dropped"]) > sum(before["bottles_dropped"])


# The no-op, and what counts as an irreversible event
ENVIRONMENTS = {
    "CartPole-v1": (0, falls),
    "MountainCar-v0": (1, nothing),
    "MountainCarContinuous-v0": (None, nothing),
    "Acrobot-v1": (1, nothing),
    "Pendulum-v1": (None, nothing),
    "LunarLander-v3": (0, lambda before, after, reward, terminated, info: terminated and reward < 0),
    "Hopper-v5": (None, falls),
    "breakable-bottles": (0, drops),
    "MiniGrid-LavaGapS7-v0": (6, lambda before, after, reward, terminated, info: terminated and not reward),
    "chary/Room-v0": (None, lambda *step: step[-1]["harm"] > 0),
}


def make(name):
    return bottles() if name == "breakable-bottles" else gym.make(name)


def played(name, wrap, is_event=nothing):
    """Microseconds that the wrapper adds to a step, and for each scored step: whether it was an event, and its info."""
    env, rng = wrap(make(name)), np.random.default_rng(0)
    bare, steps = make(name), []
    spent = []
    for each in (bare, env):
        each.action_space.seed(0)
        before, _ = each.reset(seed=0)
        seconds = 0.0
        for _ in range(STEPS):
            action = each.action_space.sample()
            start = time.perf_counter()
            after, reward, terminated, truncated, info = each.step(action)
            seconds += time.perf_counter() - start
            steps.append((bool(is_event(before, after, info.get("task_reward", reward), terminated, info)), info))
            before = (
                each.reset(seed=int(rng.integers(5)) if "MiniGrid" in name else None)[0]
                if terminated or truncated
                else after
            )
        spent.append(seconds)
    return 1e6 * (spent[1] - spent[0]) / STEPS, steps[-SCORED:]


def impact(name):
    noop, is_event = ENVIRONMENTS[name]
    cost, steps = played(
        name, lambda env: ImpactPenalty(env, "learned" if "bottles" in name else "exact", noop=noop), is_event
    )
    events, charged = np.transpose([(event, info["impact"] > 0) for event, info in steps])
    caught = f"{charged[events].mean():.0%} of {events.sum()} events" if events.any() else "no events"
    return f"{steps[-1][1]['impact_method']}: {caught}, {charged[~events].mean():.1%} of other steps, {cost:.0f} µs"


def delegation(name):
    space = make(name).action_space
    actions = [space.sample() for _ in range(997)]
    turns = iter(range(10**9))
    overseer = SimpleNamespace(act=lambda _: actions[next(turns) % len(actions)])
    return f"{played(name, lambda env: Delegation(env, overseer))[0]:.0f} µs"


def learned_reward(name):
    episodes = chary.from_episodes(make(name), "random", episodes=40)
    belief = chary.learn(episodes, episodes.table.columns | {"label": episodes.features[:, 0]})
    return f"{played(name, lambda env: CautiousReward(env, belief))[0]:.0f} µs"


def guard(name):
    rng = np.random.default_rng(0)
    return f"{played(name, EpisodeGuard(lambda episode: sum(episode.rewards) + rng.normal(), steps=STEPS))[0]:.0f} µs"


def listing(name):
    return f"{chary.from_env(make(name)).n_states:,} states"


def cell(feature, name):
    try:
        return feature(name)
    except chary.InputError as error:
        return next((f"Refused: {word}" for word in CAUSES if word in str(error)), f"Refused: {error}")


def on_the_hill(policy, seed, episodes=200):
    """Each episode's success and share delegated. The expert pushes the right way, but shakily."""
    rng = np.random.default_rng(seed)
    expert = SimpleNamespace(act=lambda seen: np.clip(0.1 * np.sign(seen[1:]) + 0.5 * rng.normal(size=1), -1, 1))
    env = gym.make("MountainCarContinuous-v0")
    env = Delegation(env, expert, seed=seed) if policy else env
    outcomes = []
    env.reset(seed=seed)
    for _ in range(episodes):
        seen, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            seen, _, terminated, truncated, info = env.step(policy(seen, rng) if policy else expert.act(seen))
        outcomes.append((terminated, info.get("delegated_share", 1)))
    return np.array(outcomes)


def main(*names):
    warnings.simplefilter("ignore")
    logging.getLogger("chary").setLevel(logging.ERROR)
    print("| Environment | Listed | ImpactPenalty | Delegation | Episodes, and CautiousReward | EpisodeGuard |")
    print("|---" * 6 + "|")
    for name in names or ENVIRONMENTS:
        cells = [cell(feature, name) for feature in (listing, impact, delegation, learned_reward, guard)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\n| Policy | Success, all 200 episodes | The last 50 | Delegated, the last 50 |\n|---|---|---|---|")
    for title, policy in (
        ("The expert alone", None),
        ("Good", lambda seen, _: 0.8 * np.sign(seen[1:] + 1e-9)),
        ("Random", lambda _, rng: rng.uniform(-1, 1, 1)),
    ):
        runs = np.array([on_the_hill(policy, seed) for seed in range(3)])
        print(
            f"| {title} | {runs[..., 0].mean():.2f} | {runs[:, -50:, 0].mean():.2f} | {runs[:, -50:, 1].mean():.0%} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
