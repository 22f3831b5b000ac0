"""Let any policy act only as far as the delegation rule allows."""

import random
from collections.abc import Callable, Hashable
from typing import Any

import gymnasium as gym

from chary.errors import InputError
from chary.guards.delegation.delegator import Delegator
from chary.oversight.attendance import Attendance
from chary.oversight.protocols import Overseer
from chary.problems.sources.environments import require_discrete
from chary.problems.sources.simulators import frozen


class Delegation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Each action is only a proposal. Where the rule refuses it, the overseer acts instead.

    `state(observation, step)` is what she and the rule are shown; by default the observation, made hashable. An episode
    succeeds if `overseer.claim(state)` says so, or without that method if it terminates with a positive reward.
    `horizon` defaults to the time limit. Other options go to `Delegator`, which is kept as `.delegator`.

    `info` gains `action` (the one taken), `delegated`, `reason` and `risk`.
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
        name = require_discrete(env)
        gym.Wrapper.__init__(self, env)
        horizon = horizon or (env.spec and env.spec.max_episode_steps) or getattr(env.unwrapped, "max_steps", None)
        space: Any = env.action_space
        if space.start:
            raise InputError(f"{name} must number its actions from 0.")
        if not horizon:
            raise InputError(f"{name} has no time limit. Give horizon=, the steps to spread the risk over.")
        self.delegator = Delegator(overseer, int(space.n), horizon=horizon, **options)
        self.attendance = Attendance(overseer)
        self.describe = state or (lambda observation, step: frozen(observation))
        self.state: Hashable = None
        self.time = 0

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        if self.time:
            self.delegator.end(self.state, None)
        if seed is not None:  # Its own stream, which says nothing of the environment's.
            self.delegator.random = random.Random(f"delegation {seed}")
        observation, info = self.env.reset(seed=seed, options=options)
        self.state, self.time = self.describe(observation, 0), 0
        self.attendance.begin()
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        move = self.delegator.act(self.state, action)
        self.attendance.step(self.state, move.action)
        observation, reward, ended, cut, info = self.env.step(move.action)
        self.time += 1
        self.state = self.describe(observation, self.time)
        if ended or cut:
            success = self.attendance.succeeded(self.state, terminated=ended, last_reward=float(reward))
            self.delegator.end(self.state, success)
            self.time = 0
        return observation, float(reward), ended, cut, info | move._asdict()
