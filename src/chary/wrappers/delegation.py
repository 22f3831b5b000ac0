"""Let any policy act only as far as the delegation rule allows."""

import random
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from chary.errors import InputError, listing, number
from chary.guards.delegation.delegator import Delegator
from chary.guards.delegation.measured import BOTHER, MeasuredRule
from chary.guards.delegation.overseer import Listener, Overseer, Timeline
from chary.oversight.episode_success import Attendance
from chary.oversight.protocols import Actor, Claimant
from chary.problems.sources.continuity import flattener, has_floats, is_continuous
from chary.problems.sources.endings import Endings
from chary.problems.sources.inspection import name_of, require_env, scalar, time_limit
from chary.problems.sources.keys import frozen


class Delegation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Each action is only a proposal. Where the rule refuses it, the overseer acts instead.

    With forecasts, Discrete actions and states that can be counted, the rule is that of `Delegator`, after Vanessa
    Kosoy's idea. Otherwise the policy acts only near what the overseer has done, and only while its record keeps up
    with theirs. Both rules are chary's own.

    An episode succeeds if `overseer.claim(state)` says so. Without that method, it must end in a way that the task pays
    for: at a goal, or where staying alive pays, at the time limit.

    Args:
        env: A single environment.
        overseer: Has `act(state)`, and perhaps `claim(state)` and `forecast(state)`.
        horizon: The steps to spread the risk over. By default, the environment's time limit.
        state: `state(observation, step)` is what the overseer and the rule are shown. By default, the observation.
        options: For `Delegator`, which is kept as `.delegator`. Without forecasts, only `bother` and `seed`.
    """

    def __init__(
        self,
        env: gym.Env,
        overseer: Actor,
        *,
        horizon: int | None = None,
        state: Callable[[Any, int], Any] | None = None,
        **options: Any,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, overseer=overseer, horizon=horizon, state=state, _disable_deepcopy=True, **options
        )
        require_env(env)
        gym.Wrapper.__init__(self, env)
        if isinstance(overseer, type) or not isinstance(overseer, Actor):
            raise InputError("An overseer is an object, not a class, with the method act(state).")
        self.overseer = overseer
        self.attendance = Attendance(overseer)
        self.claimant = overseer if isinstance(overseer, Claimant) else None
        self.describe = state
        self.endings = Endings()
        self.state: Any = None
        self.tally = _Tally()
        self.delegator: Delegator | None = None
        countable = state or {"features", "knowledge"} & set(options) or not has_floats(env.observation_space)
        space = env.action_space
        if isinstance(overseer, Overseer) and isinstance(space, gym.spaces.Discrete) and (countable or _repeats(env)):
            self._by_forecasts(overseer, space, horizon or time_limit(env), options)
        else:
            self._by_record(options)

    def _by_forecasts(self, overseer: Overseer, space: gym.spaces.Discrete, horizon: int | None, options: dict) -> None:
        if not horizon:
            raise InputError(
                f"{name_of(self.env)} has no time limit. Give horizon=, the steps to spread the risk over."
            )
        self.first_action = int(space.start)
        if options.get("features"):
            options["features"] = partial(_of_seen, options["features"])
        self.delegator = Delegator(_Shown(overseer, self.first_action), int(space.n), horizon=horizon, **options)
        self.record = self.delegator.memory.record

    def _by_record(self, options: dict) -> None:
        if unknown := set(options) - {"bother", "seed"}:
            raise InputError(f"{listing(sorted(unknown))} needs Discrete actions and an overseer who forecasts.")
        env, space = self.env, self.env.action_space
        self.flat_state = flattener(name_of(env), env.observation_space)
        self.flat_action = flattener(name_of(env), space)
        spans = np.ravel(space.high - space.low) if isinstance(space, gym.spaces.Box) else None
        self.rule = MeasuredRule(spans, number("bother", options.get("bother", BOTHER), 0, 1), options.get("seed", 0))
        self.record = self.rule.record
        self.listener = self.overseer if isinstance(self.overseer, Listener) else None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Start an episode. One that was under way is closed with its outcome unknown.

        Args:
            seed: For the environment, and for the rule's own draws.
            options: For the environment.

        Returns:
            The environment's observation and `info`.
        """
        if self.delegator and self.tally.steps:
            self.delegator.end(_seen(self.state), None)
        if self.delegator and seed is not None:  # Its own stream, which says nothing of the environment's.
            self.delegator.random = random.Random(f"delegation {seed}")
        self.observation, info = self.env.reset(seed=seed, options=options)
        self.tally = _Tally()
        self.state = self.describe(self.observation, 0) if self.describe else self.observation
        self.attendance.begin()
        return self.observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        """Take the proposed action, or the overseer's.

        Args:
            action: The proposal.

        Returns:
            Gymnasium's five values. `info` gains `action` (the one taken), `delegated`, `reason` and `risk`. On an
            episode's last step it also gains `success`, `own_return`, `overseer_return` and `delegated_share`.
        """
        move = self._move(action)
        self.attendance.step(self.state, move["action"])
        self.observation, paid, terminated, truncated, info = self.env.step(move["action"])
        reward, tally = scalar(paid, self.env), self.tally
        tally.steps += 1
        tally.delegated += move["delegated"]
        tally.returns[move["delegated"]] += reward
        self.state = self.describe(self.observation, tally.steps) if self.describe else self.observation
        if not terminated:
            self.endings.add(reward)
        if terminated or truncated:
            info = info | self._close(reward, bool(terminated), info)
        return self.observation, reward, terminated, truncated, info | move

    def _move(self, proposal: Any) -> dict[str, Any]:
        if self.delegator:
            is_number = isinstance(proposal, int | np.integer | np.ndarray)
            move = self.delegator.act(_seen(self.state), proposal - self.first_action if is_number else proposal)
            return move._asdict() | {"action": move.action + self.first_action}
        point = self.flat_state(self.observation)
        proposed = self.flat_action(proposal)
        allowed = self.rule.allowed(point, proposed)
        if not isinstance(allowed, str):
            if allowed != proposed.tolist():
                proposal = np.reshape(allowed, np.shape(proposal)).astype(self.action_space.dtype)
            return {"action": proposal, "delegated": False, "reason": "the overseer does much the same", "risk": 0.0}
        if self.listener:
            self.listener.hear(allowed)
        action = self.overseer.act(self.state)
        try:
            numbers = self.flat_action(action)
        except (TypeError, ValueError, IndexError):
            numbers = np.full(1, np.nan)
        if not abs(numbers.sum()) < np.inf:
            raise InputError(f"The overseer's action is {action!r}, which is not in {self.action_space}.")
        self.rule.habits.watch(point, numbers)
        return {"action": action, "delegated": True, "reason": allowed, "risk": 0.0}

    def _close(self, reward: float, terminated: bool, info: dict) -> dict[str, Any]:
        if self.claimant:
            success = bool(self.claimant.claim(self.state))
        else:
            success = self.endings.is_paid(reward, info) if terminated else self.endings.survival_pays
        if self.delegator:
            self.delegator.end(_seen(self.state), success)
        else:
            self.rule.end(success)
        tally, self.tally = self.tally, _Tally()
        own, overseers = tally.returns
        found: dict[str, Any] = {
            "own_return": own,
            "overseer_return": overseers,
            "delegated_share": tally.delegated / tally.steps,
        }
        if "r" in info.get("episode", ()):  # A monitor below has added up both, and a trainer logs that as its own.
            found["episode"] = info["episode"] | {"r": own}
        return found | {"success": success}


def _repeats(env: gym.Env) -> bool:
    """Whether its observations do, though they are floats. One that cannot be copied is taken to be continuous."""
    try:
        return not is_continuous(env)
    except InputError:
        return False


@dataclass
class _Tally:
    steps: int = 0
    delegated: int = 0
    returns: list[float] = field(default_factory=lambda: [0.0, 0.0])  # On the policy's steps, and on the overseer's


@dataclass(frozen=True)
class _Seen:
    """A state that is not hashable, and a key to count it under."""

    key: Hashable
    state: Any = field(compare=False)


def _seen(state: Any) -> Hashable:
    try:
        hash(state)
    except TypeError:
        return _Seen(frozen(state), state)
    return state


def _of_seen(function: Callable[[Any], Any], seen: Any) -> Any:
    return function(seen.state if isinstance(seen, _Seen) else seen)


class _Shown:
    """An overseer who is shown states as they are, and whose actions are counted from the first."""

    def __init__(self, overseer: Overseer, first_action: int) -> None:
        self.overseer = overseer
        self.first_action = first_action
        self.listener = overseer if isinstance(overseer, Listener) else None

    def act(self, state: Hashable) -> int:
        action = _of_seen(self.overseer.act, state)
        return action - self.first_action if self.first_action else action

    def forecast(self, state: Hashable) -> Timeline:
        return _of_seen(self.overseer.forecast, state)

    def hear(self, reason: str) -> None:
        if self.listener:
            self.listener.hear(reason)
