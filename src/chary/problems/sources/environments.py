"""Gymnasium environments to a problem."""

import importlib
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from chary.defaults import DISCOUNT
from chary.errors import InputError, whole_number
from chary.problems.mdp import MDP
from chary.problems.sources.abilities import SelfModelling, is_toy_text
from chary.problems.sources.arrays import action_index
from chary.problems.sources.copies import ESTIMATES, MAX_STATES, by_copying
from chary.problems.sources.inspection import declared_noop, discrete_actions, layers, name_of
from chary.problems.sources.settings import StateHooks, WorldOptions
from chary.problems.sources.steps import TooManyStates
from chary.problems.sources.toy_text import from_toy_text

# Importing these modules registers the ids with these prefixes.
REGISTRARS = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "chary/": "chary.problems.sources.registry"}


def from_env(
    env: gym.Env | str,
    *,
    noop: int | str | None = None,
    features: ArrayLike | Mapping[str, ArrayLike] | Callable[[Any], object] | None = None,
    discount: float = DISCOUNT,
    horizon: int | None = None,
    seed: int | None = None,
    max_states: int | None = None,
    key: Callable[[gym.Env], Hashable] | None = None,
    snapshot: Callable[[gym.Env], object] | None = None,
    restore: Callable[[gym.Env, Any], object] | None = None,
) -> MDP:
    """The world of a Gymnasium environment, which is left untouched.

    A toy-text environment is read from its table `P`, and keeps its state numbers. One with `to_problem`, such as
    `GridEnv`, builds its own model. Any other must be deterministic: it is enumerated by copying, and the result is
    checked on test episodes. That method is chary's own.

    Args:
        env: An environment with Discrete actions, or its id.
        noop: The action that does nothing, as the environment takes it or by name. By default, the environment's own
            `noop`, or MiniGrid's `done` where that changes nothing.
        features: A function that returns features as for `from_step`. It is given the state, or when copying, an
            environment in that state. For toy text it may also be an array or a mapping, as for `from_arrays`.
        discount: From 0 to 1.
        horizon: The most steps in an episode. A time limit is no part of the task unless it is given here. Any
            other truncation ends the episode.
        seed: When copying: start from a reset with this seed, not from where the environment stands.
        max_states: The most states to enumerate. By default, 50,000.
        key: When copying: `key(env)` tells states apart. By default, all of the environment's data does.
        snapshot: `snapshot(env)` saves a state, in place of a copy.
        restore: `restore(env, saved)` puts that state back.

    Returns:
        The world.
    """
    if isinstance(env, str):
        env = make(env)
    space = discrete_actions(env)
    n_actions = int(space.n)
    noop = declared_noop(env) if noop is None else noop
    if isinstance(noop, int | np.integer):
        noop = int(noop) - int(space.start)
    options = WorldOptions(name_of(env), noop, discount, horizon)
    budget = MAX_STATES if max_states is None else whole_number("max_states", max_states, 1)
    core = env.unwrapped
    if is_toy_text(core):
        _refuse_wrappers(env)
        return from_toy_text(core, n_actions, features, options)
    if isinstance(core, SelfModelling):
        _refuse_wrappers(env)
        return _from_own_model(core, features, budget, options)
    return by_copying(env, seed, features, budget, StateHooks(key, snapshot, restore), options)


def make(name: str) -> gym.Env:
    """`gymnasium.make`, after importing whatever registers the id."""
    try:
        for prefix, module in REGISTRARS.items():
            if name.startswith(prefix):
                importlib.import_module(module)
        return gym.make(name)
    except (gym.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from None


def _refuse_wrappers(env: gym.Env) -> None:
    top = layers(env)[0]
    if top is not env.unwrapped:
        raise InputError(
            f"{name_of(env)} is wrapped in {type(top).__name__}, which its table of transitions ignores. "
            "Pass env.unwrapped, or describe the wrapped world with from_step."
        )


def _from_own_model(core: SelfModelling, features: object, budget: int, options: WorldOptions) -> MDP:
    if features is not None and not callable(features):
        raise InputError(f"{options.name} has no state numbers, so features must be a function of the state.")
    try:
        problem = core.to_problem(
            features=features,
            max_states=budget,
            noop=None,
            discount=options.discount,
            horizon=options.horizon,
            name=options.name,
        )
    except TooManyStates as error:
        raise TooManyStates(f"{error} {ESTIMATES}") from None
    if options.noop is None:
        return problem.with_dynamics(noop=None)
    action_names = [problem.names.action(action) for action in range(len(problem.actions))]
    return problem.with_dynamics(noop=action_index("noop", options.noop, action_names))
