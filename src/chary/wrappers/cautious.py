"""Train under a belief's cautious reward."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from chary.defaults import CVAR_TAIL
from chary.errors import InputError, floats, number
from chary.problems.columns import Columns
from chary.rewards.belief import Belief, require_belief
from chary.rewards.risk import Caution

REMEMBERED = 100_000


class CautiousReward(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds the belief's mean reward to the environment's, less a price for its doubt about each step.

    `features(observation, action)` gives the features of acting, by name or in order. The doubt is how far the cautious
    value falls below the mean, for the step's departure from the labelled situations. It is charged step by step, which
    is stricter than `plan`'s caution over whole returns.

    `info` gains `task_reward`, `learned_reward` and `doubt`.
    """

    def __init__(
        self,
        env: gym.Env,
        belief: Belief,
        features: Callable[[Any, Any], Any],
        *,
        caution: str = "smooth",
        tail: float = CVAR_TAIL,
        strength: float = 1.0,
    ) -> None:
        settings = {"caution": caution, "tail": tail, "strength": strength}
        gym.utils.RecordConstructorArgs.__init__(
            self, belief=belief, features=features, _disable_deepcopy=True, **settings
        )
        gym.Wrapper.__init__(self, env)
        require_belief(belief)
        # A belief that was not learned has no scale of labels; one unit of every feature stands in.
        scale = belief.scale or belief.spread_of(np.eye(len(belief.mean)))
        self.caution = Caution(caution, tail, scale / belief.strength / number("strength", strength, above=True))
        self.belief, self.features = belief, features
        self.known: dict[tuple, tuple[float, float]] = {}
        self.observation: Any = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        self.observation, info = self.env.reset(seed=seed, options=options)
        return self.observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        learned, doubt = self._value(self.features(self.observation, action))
        self.observation, paid, ended, cut, info = self.env.step(action)
        parts = {"task_reward": float(paid), "learned_reward": learned, "doubt": doubt}
        return self.observation, float(paid) + learned - doubt, ended, cut, info | parts

    def _value(self, found: Any) -> tuple[float, float]:
        values = floats(
            "features(observation, action)", list(found.values()) if isinstance(found, Mapping) else found
        ).reshape(1, -1)
        plain = (term.column for term in self.belief.terms if term.kind == "value")
        names = tuple(found) if isinstance(found, Mapping) else tuple(plain) or tuple(map(str, range(values.size)))
        key = (names, values.tobytes())
        if key not in self.known:
            if len(names) != values.size or np.isinf(values).any():
                raise InputError(
                    f"features(observation, action) must give {len(names)} finite numbers, but gave {found!r}."
                )
            if len(self.known) > REMEMBERED:
                self.known.clear()
            (terms,), belief = self.belief.terms_on(Columns("features(observation, action)", names, values))
            departure = terms - belief.centre
            doubt = departure @ belief.mean - self.caution(belief.weights @ departure, belief.probabilities)
            self.known[key] = float(terms @ belief.mean), max(float(doubt), 0.0)
        return self.known[key]
