"""Let any policy act only as far as the delegation rule allows."""

import random
from collections.abc import Callable, Hashable
from typing import Any

import gymnasium as gym

from chary.errors import InputError
from chary.guards.delegation.delegator import Delegator
from chary.oversight.episode_success import Attendance
from chary.oversight.protocols import Overseer
from chary.problems.sources.inspection import discrete_actions, name_of, time_limit
from chary.problems.sources.keys import frozen


class Delegation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Each action is only a proposal. Where the rule refuses it, the overseer acts instead.

    An episode succeeds if `overseer.claim(state)` says so, or without that method if it terminates with a positive
    reward. The idea of delegating by timelines is Vanessa Kosoy's. The rule is chary's own.

    Args:
        env: A single environment, with Discrete actions that are numbered from 0.
        overseer: An `Overseer`.
        horizon: The steps to spread the risk over. By default, the environment's time limit.
        state: `state(observation, step)` is what the overseer and the rule are shown. By default it is the
            observation, made hashable.
        options: For `Delegator`, which is kept as `.delegator`.
    """

    def __init__(
        self,
        env: gym.Env,
        overseer: Overseer,
        *,
        horizon: int | None = None,
        state: Callable[[Any, int], Hashable] | None = None,
        **options: Any,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, overseer=overseer, horizon=horizon, state=state, _disable_deepcopy=True, **options
        )
        space = discrete_actions(env)
        gym.Wrapper.__init__(self, env)
        horizon = horizon or time_limit(env)
        if space.start:
            raise InputError(f"{name_of(env)} must number its actions from 0.")
        if not horizon:
            raise InputError(f"{name_of(env)} has no time limit. Give horizon=, the steps to spread the risk over.")
        self.delegator = Delegator(overseer, int(space.n), horizon=horizon, **options)
        self.attendance = Attendance(overseer)
        self.describe = state or _hashable_observation
        self.state: Hashable = None
        self.time = 0  # Steps in the episode under way

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Start an episode. One that was under way is closed with its outcome unknown.

        Args:
            seed: For the environment, and for the rule's own draws.
            options: For the environment.

        Returns:
            The environment's observation and `info`.
        """
        if self.time:
            self.delegator.end(self.state, None)
        if seed is not None:  # Its own stream, which says nothing of the environment's.
            self.delegator.random = random.Random(f"delegation {seed}")
        observation, info = self.env.reset(seed=seed, options=options)
        self.state = self.describe(observation, 0)
        self.time = 0
        self.attendance.begin()
        return observation, info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        """Take the proposed action, or the overseer's.

        Args:
            action: The proposal.

        Returns:
            Gymnasium's five values. `info` gains `action` (the one taken), `delegated`, `reason` and `risk`.
        """
        move = self.delegator.act(self.state, action)
        self.attendance.step(self.state, move.action)
        observation, reward, terminated, truncated, info = self.env.step(move.action)
        self.time += 1
        self.state = self.describe(observation, self.time)
        if terminated or truncated:
            success = self.attendance.succeeded(self.state, terminated=terminated, last_reward=float(reward))
            self.delegator.end(self.state, success)
            self.time = 0
        return observation, float(reward), terminated, truncated, info | move._asdict()


def _hashable_observation(observation: object, step: int) -> Hashable:
    return frozen(observation)
