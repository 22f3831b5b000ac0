"""Train under the impact penalty."""

from collections.abc import Callable, Hashable
from typing import Any

import gymnasium as gym
import numpy as np

from chary.defaults import IMPACT_WEIGHT
from chary.errors import InputError, number, one_of, whole_number
from chary.guards.impact.effects import SideEffects, side_effects
from chary.guards.impact.experience import Experience
from chary.guards.impact.lookahead import Lookahead
from chary.problems.sources.arrays import action_index
from chary.problems.sources.environments import from_env, require_discrete
from chary.problems.sources.simulators import frozen, simulator

METHODS = ("exact", "sampled", "lookahead", "learned")
REMEMBERED = 64  # Layouts whose exact penalties are kept


class ImpactPenalty(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Subtracts `weight · scale · impact` from each reward.

    `method` is "exact" or "sampled" (from `targets` states) where the environment can be enumerated; "lookahead" (over
    `states` on each side) where it can be copied; and "learned" where it can only be stepped. The last two take `scale`
    to be the largest reward so far, or 1 before there is one. `key`, `snapshot` and `restore` are as for `from_env`;
    "learned" tells states apart by their observations unless given a `key`.

    `info` gains `task_reward`, `impact`, `impact_penalty` and `impact_is_estimate`.
    """

    def __init__(
        self,
        env: gym.Env,
        method: str = "exact",
        *,
        noop: int | None = None,
        weight: float = IMPACT_WEIGHT,
        scale: float | None = None,
        targets: int = 1000,
        states: int = 64,
        key: Callable[[Any], Hashable] | None = None,
        snapshot: Callable[[Any], Any] | None = None,
        restore: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        self.hooks: dict[str, Any] = {"key": key, "snapshot": snapshot, "restore": restore}
        settings: dict[str, Any] = {
            "noop": noop,
            "weight": weight,
            "scale": scale,
            "targets": targets,
            "states": states,
        }
        gym.utils.RecordConstructorArgs.__init__(self, method=method, **settings, **self.hooks)
        name = require_discrete(env)
        gym.Wrapper.__init__(self, env)
        one_of("method", method, METHODS)
        noop = getattr(env.unwrapped, "noop", None) if noop is None else noop
        if noop is None:
            raise InputError(
                f"{name} has no known no-op. Give the action that does nothing as noop= (in most of MiniGrid, 6)."
            )
        space: Any = env.action_space
        self.first, self.count = int(space.start), int(space.n)
        self.idle = action_index("noop", whole_number("noop", noop, self.first) - self.first, [""] * self.count)
        self.method, self.weight, self.scale = method, number("weight", weight), scale and number("scale", scale)
        self.targets, self.states = targets if method == "sampled" else None, whole_number("states", states, 1)
        self.models: list[SideEffects] = []
        self.lookahead: Lookahead | None = None
        self.experience, self.largest = Experience(self.count, self.idle), 0.0
        self.seen: Hashable = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        if self.method == "learned":
            self.seen = self._key(observation)
        elif self.method == "lookahead":
            self.lookahead = self.lookahead or Lookahead(
                simulator(self.env, **self.hooks), self.count, self.idle, self.states
            )
            if seed is not None:  # Its own stream, which says nothing of the environment's.
                self.lookahead.rng = np.random.default_rng([seed, 1])
        else:
            known = [model for model in self.models if model.problem.find_state(self.env) is not None]
            model = (
                known[0]
                if known
                else side_effects(from_env(self.env, noop=self.idle, **self.hooks), targets=self.targets)
            )
            self.models = [model, *(other for other in self.models if other is not model)][:REMEMBERED]
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        choice, impact, debt, scale, exact = int(action) - self.first, 0.0, 0.0, self.scale, False
        if not 0 <= choice < self.count:
            raise InputError(f"action is {action}, which is outside {self.action_space}.")
        if self.lookahead:
            impact = self.lookahead.impact(self.env, choice)
        elif self.models:
            model = self.models[0]
            state = model.problem.state_index(self.env)
            if not model.problem.terminal[state]:
                row = model.problem.offsets[state] + choice
                impact, debt = float(model.rows[0, row]), float(model.debts[row])
            scale, exact = scale or model.scale, model.exact
        observation, paid, ended, cut, info = self.env.step(action)
        reward = float(paid)
        if self.method == "learned":
            before, self.seen = self.seen, self._key(observation)
            impact = self.experience.record(before, choice, reward, self.seen, bool(ended))
        self.largest = max(self.largest, reward)
        penalty = self.weight * (scale or self.largest or 1.0) * impact + debt * (self.weight > 0)
        parts = {"task_reward": reward, "impact": impact, "impact_penalty": penalty, "impact_is_estimate": not exact}
        return observation, reward - penalty, ended, cut, info | parts

    def _key(self, observation: Any) -> Hashable:
        return self.hooks["key"](self.env) if self.hooks["key"] else frozen(observation)
