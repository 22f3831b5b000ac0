"""Train under the impact penalty."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, SupportsInt

import gymnasium as gym
import numpy as np

from chary.defaults import IMPACT_WEIGHT
from chary.errors import InputError, number, one_of, whole_number
from chary.guards.impact.effects import SideEffects, side_effects
from chary.guards.impact.experience import Experience
from chary.guards.impact.lookahead import Lookahead
from chary.problems.sources.arrays import action_index
from chary.problems.sources.environments import from_env
from chary.problems.sources.inspection import declared_noop, discrete_actions, name_of
from chary.problems.sources.keys import frozen
from chary.problems.sources.settings import StateHooks
from chary.problems.sources.simulators import simulator

METHODS = ("exact", "sampled", "lookahead", "learned")
# These three numbers are our own choices.
TARGETS = 1000  # Sampled target states
NEAREST = 64  # States to look ahead over, after the action and again after the no-op
REMEMBERED = 64  # Layouts whose exact penalties are kept
LOOKAHEAD_STREAM = 1  # Joined to the seed, so that looking ahead says nothing of the environment's own draws


class _Assessment(NamedTuple):
    """What a method says of one step."""

    impact: float = 0.0
    debt: float = 0.0  # For terminating where the task does not pay for it: what waiting for ever would cost
    scale: float | None = None  # The task's stakes, if the method knows them
    exact: bool = False


class ImpactPenalty(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Subtracts `weight · scale · impact` from each reward.

    The impact is that of `side_effects`. It builds on the relative reachability of Krakovna, Orseau, Kumar, Martic and
    Legg (2019). The default's rules and the estimates are chary's own.

    Args:
        env: A single environment with Discrete actions.
        method: "exact" or "sampled" where the environment can be enumerated, "lookahead" where it can be copied, and
            "learned" where it can only be stepped.
        noop: The action that does nothing. By default, the environment's own `noop`.
        weight: Of the penalty. It is kept as `.weight`, which may be raised during training.
        scale: The reward at stake. By default "exact" and "sampled" work it out from the task. The others take the
            largest reward so far, or 1 before there is one.
        targets: For "sampled": how many target states to sample.
        states: For "lookahead": how many states to look over, after the action and again after the no-op.
        key: As for `from_env`. Without it, "learned" tells states apart by their observations.
        snapshot: As for `from_env`.
        restore: As for `from_env`.
    """

    def __init__(
        self,
        env: gym.Env,
        method: str = "exact",
        *,
        noop: int | None = None,
        weight: float = IMPACT_WEIGHT,
        scale: float | None = None,
        targets: int = TARGETS,
        states: int = NEAREST,
        key: Callable[[gym.Env], Hashable] | None = None,
        snapshot: Callable[[gym.Env], object] | None = None,
        restore: Callable[[gym.Env, Any], object] | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            method=method,
            noop=noop,
            weight=weight,
            scale=scale,
            targets=targets,
            states=states,
            key=key,
            snapshot=snapshot,
            restore=restore,
        )
        space = discrete_actions(env)
        gym.Wrapper.__init__(self, env)
        one_of("method", method, METHODS)
        self.method = method
        self.hooks = StateHooks(key, snapshot, restore)
        self.first_action = int(space.start)
        self.n_actions = int(space.n)
        self.noop_index = self._noop_index(noop)
        self.weight = number("weight", weight)
        self.scale = None if scale is None else number("scale", scale)
        self.targets = targets if method == "sampled" else None
        self.states = whole_number("states", states, 1)
        self.largest_reward = 0.0
        self.models: list[SideEffects] = []  # For "exact" and "sampled": one for each layout, the current one first
        self.lookahead: Lookahead | None = None
        self.experience = Experience(self.n_actions, self.noop_index)  # For "learned"
        self.last_key: Hashable = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Start an episode. With "exact" or "sampled", a layout that is new is enumerated now.

        Args:
            seed: For the environment, and for looking ahead.
            options: For the environment.

        Returns:
            The environment's observation and `info`.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        if self.method == "learned":
            self.last_key = self._key(observation)
        elif self.method == "lookahead":
            self._prepare_lookahead(seed)
        else:
            current = self._model_of_layout()
            others = [model for model in self.models if model is not current]
            self.models = [current, *others][:REMEMBERED]
        return observation, info

    def step(self, action: SupportsInt) -> tuple[Any, float, bool, bool, dict]:
        """Take a step, and charge for its impact.

        Args:
            action: For the environment.

        Returns:
            Gymnasium's five values. `info` gains `task_reward`, `impact`, `impact_penalty` and `impact_is_estimate`.
        """
        index = int(action) - self.first_action
        if not 0 <= index < self.n_actions:
            raise InputError(f"action is {action}, which is outside {self.action_space}.")
        impact, debt, scale, exact = self._assess(index)
        observation, paid, terminated, truncated, info = self.env.step(action)
        reward = float(paid)
        if self.method == "learned":
            before = self.last_key
            self.last_key = self._key(observation)
            impact = self.experience.record(before, index, reward, self.last_key, bool(terminated))
        self.largest_reward = max(self.largest_reward, reward)
        penalty = self.weight * (self.scale or scale or self.largest_reward or 1.0) * impact
        if self.weight > 0:
            penalty += debt
        parts = {"task_reward": reward, "impact": impact, "impact_penalty": penalty, "impact_is_estimate": not exact}
        return observation, reward - penalty, terminated, truncated, info | parts

    def _noop_index(self, noop: int | None) -> int:
        """The no-op, counted from the first action."""
        if noop is None:
            noop = declared_noop(self.env)
        if noop is None:
            raise InputError(
                f"{name_of(self.env)} has no known no-op. "
                "Give the action that does nothing as noop= (in most of MiniGrid, 6)."
            )
        index = whole_number("noop", noop, self.first_action) - self.first_action
        return action_index("noop", index, [str(action) for action in range(self.n_actions)])

    def _prepare_lookahead(self, seed: int | None) -> None:
        if self.lookahead is None:
            self.lookahead = Lookahead(simulator(self.env, *self.hooks), self.n_actions, self.noop_index, self.states)
        if seed is not None:
            self.lookahead.rng = np.random.default_rng([seed, LOOKAHEAD_STREAM])

    def _model_of_layout(self) -> SideEffects:
        """A remembered model that has the environment's state, or else a new one."""
        for model in self.models:
            if model.problem.find_state(self.env) is not None:
                return model
        key, snapshot, restore = self.hooks
        problem = from_env(self.env, noop=self.noop_index, key=key, snapshot=snapshot, restore=restore)
        return side_effects(problem, targets=self.targets)

    def _assess(self, index: int) -> _Assessment:
        """Judge an action before it is taken. "learned" can only judge it afterwards."""
        if self.lookahead is not None:
            return _Assessment(self.lookahead.impact(self.env, index))
        if not self.models:
            return _Assessment()
        model = self.models[0]
        state = model.problem.state_index(self.env)
        if model.problem.terminal[state]:
            return _Assessment(scale=model.scale, exact=model.exact)
        row = model.problem.offsets[state] + index
        return _Assessment(float(model.rows[0, row]), float(model.debts[row]), model.scale, model.exact)

    def _key(self, observation: object) -> Hashable:
        return self.hooks.key(self.env) if self.hooks.key else frozen(observation)
