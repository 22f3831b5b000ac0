"""Gymnasium environments to a problem."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from chary.errors import InputError, floats
from chary.model.problem import Problem
from chary.sources import toy_text
from chary.sources.arrays import from_arrays
from chary.sources.steps import MAX_STATES, Described, explore, tabulate

# These leave actions, rewards and endings alone. Any other wrapper may not, and the table `P` would never show it.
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


def from_env(
    env: gym.Env | str,
    *,
    noop: int | str | None = None,
    features: Any = None,
    discount: float = 0.99,
    horizon: int | None = None,
    max_states: int = MAX_STATES,
) -> Problem:
    """A toy-text environment, or its id. States keep their numbers, and the environment is left untouched.

    `features` is an array or mapping, as for `from_arrays`, or a function of the state. A time limit is not part of
    the task unless it is given as `horizon`.
    """
    if isinstance(env, str):
        env = make(env)
    if not isinstance(env, gym.Env):
        raise InputError(f"env must be a single Gymnasium environment or its id, not {type(env).__name__}.")
    name = env.spec.id if env.spec else type(env.unwrapped).__name__
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(
            f"{name} has actions {env.action_space}, but chary needs Discrete ones. Audit its rollouts as a table."
        )
    options = {"noop": noop, "discount": discount, "horizon": horizon, "name": name}
    if not hasattr(env.unwrapped, "P"):
        raise InputError(f"{name} has no table of transitions, P.")
    layer = env
    while isinstance(layer, gym.Wrapper):
        if not isinstance(layer, TRANSPARENT):
            raise InputError(
                f"{name} is wrapped in {type(layer).__name__}, which its table of transitions ignores. "
                "Pass env.unwrapped, or describe the wrapped world with from_step."
            )
        layer = layer.env
    return _from_table(env.unwrapped, features, options)


def make(name: str) -> gym.Env:
    try:
        return gym.make(name)
    except (gym.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from None


def _from_table(core: Any, features: Any, options: dict[str, Any]) -> Problem:
    name, size, n_actions = options["name"], len(core.P), int(core.action_space.n)
    if getattr(core, "fickle_passenger", False):
        raise InputError(
            f"{name}'s fickle passenger is missing from its table of transitions. Make it with fickle_passenger=False."
        )
    if not hasattr(core, "initial_state_distrib"):
        raise InputError(f"{name} has a table P but no initial_state_distrib. Add that, or use from_step.")
    # A state that can only end again, for nothing, is terminal. Any other that an episode ends in (Taxi's, say) also
    # has a life of its own, so the ending becomes an extra state after the environment's.
    over = [
        all(end and target == s and not r for a in range(n_actions) for p, target, r, end in core.P[s][a] if p)
        for s in range(size)
    ]

    def step(state: int, action: int) -> list:
        return [(p, int(target), r, end and not over[target]) for p, target, r, end in core.P[state][action]]

    keys, moves, reward = explore(range(size), step, range(n_actions), 2 * size, name)
    origin = np.array([state for state, _ in keys])
    terminal = np.array([ended or over[state] for state, ended in keys])
    action_names, board = toy_text.names(core)
    problem = from_arrays(
        moves,
        reward=reward,
        features=_features(features, origin, terminal, size, n_actions),
        start=np.pad(core.initial_state_distrib, (0, len(keys) - size)),
        terminal=terminal,
        state_names=[str(state) + " (ended)" * ended for state, ended in keys],
        action_names=action_names,
        **options,
    )
    return replace(problem, boards=board and Described(origin, board), locate=lambda env: env.unwrapped.s)


def _features(features: Any, origin: np.ndarray, terminal: np.ndarray, size: int, n_actions: int) -> Any:
    def extended(what: str, values: Any) -> np.ndarray:
        array = floats(what, values)
        if array.shape[:1] != (size,):
            raise InputError(f"{what} has shape {array.shape}, but the environment has {size} states.")
        return array[origin]

    if callable(features):
        return tabulate(features, origin.tolist(), terminal, n_actions)
    if isinstance(features, Mapping):
        return {name: extended(f"feature {name!r}", values) for name, values in features.items()}
    return None if features is None else extended("features", features)
