"""Read facts off a Gymnasium environment: its name, its actions and the wrappers that matter."""

import gymnasium as gym
from gymnasium import wrappers

from chary.errors import InputError
from chary.problems.sources.abilities import HasNoop, HasStepLimit

# These leave actions, rewards and termination alone. Any other wrapper is part of the world.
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


def name_of(env: gym.Env) -> str:
    core = env.unwrapped
    return core.spec.id if core.spec else type(core).__name__


def layers(env: gym.Env) -> list[gym.Env]:
    """The wrappers that matter, outermost first, and the environment itself."""
    inner = layers(env.env) if isinstance(env, gym.Wrapper) else []
    return inner if isinstance(env, TRANSPARENT) else [env, *inner]


def inherits(core: gym.Env, class_name: str) -> bool:
    """Like `isinstance`, but by name, so that the class's package need not be installed."""
    return any(kind.__name__ == class_name for kind in type(core).__mro__)


def discrete_actions(env: object) -> gym.spaces.Discrete:
    """The action space of an environment that chary can work with. Any other is refused."""
    if not isinstance(env, gym.Env):
        raise InputError(f"env must be a single Gymnasium environment or its id, not {type(env).__name__}.")
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(
            f"{name_of(env)} has actions {env.action_space}, but chary needs Discrete ones. "
            "Audit its rollouts as a table."
        )
    return env.action_space


def declared_noop(env: gym.Env) -> int | None:
    core = env.unwrapped
    return core.noop if isinstance(core, HasNoop) else None


def time_limit(env: gym.Env) -> int | None:
    """The steps after which an episode is truncated, by Gymnasium or by the environment itself."""
    if env.spec and env.spec.max_episode_steps:
        return env.spec.max_episode_steps
    core = env.unwrapped
    return core.max_steps if isinstance(core, HasStepLimit) else None
