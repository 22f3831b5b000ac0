"""Read facts off a Gymnasium environment: its name, its actions and the wrappers that matter."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from chary.errors import InputError
from chary.problems.sources.abilities import HasNoop, HasStepLimit

# These leave actions, rewards and termination alone. So does Stable-Baselines3's Monitor.
TRANSPARENT = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
    gym.ObservationWrapper,
)
ROLL_IT_OUT = "Audit episodes of a policy (--policy, from_episodes), or train under chary.wrappers.ImpactPenalty."


def name_of(env: gym.Env) -> str:
    core = env.unwrapped
    return core.spec.id if core.spec else type(core).__name__


def layers(env: gym.Env) -> list[gym.Env]:
    """The wrappers that matter, outermost first, and the environment itself."""
    inner = layers(env.env) if isinstance(env, gym.Wrapper) else []
    return inner if _is_transparent(env) else [env, *inner]


def stripped(env: gym.Env) -> gym.Env:
    """The same core, under new copies of just the wrappers that matter, and those that make what they see."""
    if not isinstance(env, gym.Wrapper):
        return env
    if _is_transparent(env) and not isinstance(env, gym.ObservationWrapper):
        return stripped(env.env)
    outer = copy.copy(env)
    outer.env = stripped(env.env)
    return outer


def _is_transparent(env: gym.Env) -> bool:
    return isinstance(env, TRANSPARENT) or (isinstance(env, gym.Wrapper) and inherits(env, "Monitor"))


def scalar(reward: Any, env: gym.Env) -> float:
    """A step's reward."""
    try:
        return float(reward)
    except TypeError:
        if np.size(reward) == 1:
            return float(np.ravel(reward)[0])
        raise InputError(
            f"{name_of(env)} gives {np.size(reward)} rewards on each step, and chary needs one. Weigh them in a "
            "wrapper, such as mo-gymnasium's LinearReward."
        ) from None


def require_env(env: object) -> None:
    if not isinstance(env, gym.Env):
        raise InputError(f"env must be a single Gymnasium environment or its id, not {type(env).__name__}.")


def inherits(core: gym.Env, class_name: str) -> bool:
    """Like `isinstance`, but by name, so that the class's package need not be installed."""
    return any(kind.__name__ == class_name for kind in type(core).__mro__)


def discrete_actions(env: gym.Env) -> gym.spaces.Discrete:
    """The action space of an environment whose states might be listed. Any other is refused."""
    require_env(env)
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(
            f"{name_of(env)} has actions {env.action_space}, and listing states needs Discrete ones. {ROLL_IT_OUT}"
        )
    return env.action_space


def declared_noop(env: gym.Env) -> int | None:
    core = env.unwrapped
    return core.noop if isinstance(core, HasNoop) else None


def time_limit(env: gym.Env) -> int | None:
    """The steps after which an episode is truncated, by Gymnasium or by the environment itself."""
    layer = env
    while isinstance(layer, gym.Wrapper):
        if isinstance(layer, wrappers.TimeLimit):
            return layer._max_episode_steps  # noqa: SLF001 (An environment made without an id has no spec to say so.)
        layer = layer.env
    core = env.unwrapped
    return core.max_steps if isinstance(core, HasStepLimit) else None
