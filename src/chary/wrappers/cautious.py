"""Train under a belief's cautious reward."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from chary.defaults import CVAR_TAIL
from chary.errors import InputError, floats, number
from chary.problems.columns import Columns
from chary.rewards.belief import Belief, require_belief
from chary.rewards.risk import Caution

REMEMBERED = 100_000  # Sets of features whose values are kept. Our own choice, to bound the memory.
SOURCE = "features(observation, action)"  # What messages call the user's function


class CautiousReward(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds the belief's mean reward to the environment's, less a price for its doubt about each step.

    The doubt is how far the cautious value falls below the mean, for the step's departure from the labelled
    situations. It is charged step by step, which is stricter than `plan`'s caution over whole returns. A step far
    outside the labels also forfeits whatever it would earn above the average labelled one. These rules are chary's own.

    Args:
        env: A single environment.
        belief: From `learn`, or your own.
        features: `features(observation, action)` gives the features of acting, by name or in order.
        caution: The risk measure, as for `plan`. The default, "smooth", is the entropic risk.
        tail: The worst share of the belief that CVaR averages over.
        strength: Multiplies the risk aversion of "smooth".
    """

    def __init__(
        self,
        env: gym.Env,
        belief: Belief,
        features: Callable[[Any, Any], Mapping[str, float | None] | ArrayLike],
        *,
        caution: str = "smooth",
        tail: float = CVAR_TAIL,
        strength: float = 1.0,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            belief=belief,
            features=features,
            caution=caution,
            tail=tail,
            strength=strength,
            _disable_deepcopy=True,
        )
        gym.Wrapper.__init__(self, env)
        require_belief(belief)
        # A belief that was not learned has no scale of labels; one unit of every feature stands in.
        scale = belief.scale or belief.spread_of(np.eye(len(belief.mean)))
        self.caution = Caution(caution, tail, scale / belief.strength / number("strength", strength, above=True))
        self.belief = belief
        self.features = features
        self.known: dict[tuple[tuple[str, ...], bytes], tuple[float, float]] = {}  # By feature names and values
        self.observation: object = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Start an episode.

        Args:
            seed: For the environment.
            options: For the environment.

        Returns:
            The environment's observation and `info`.
        """
        self.observation, info = self.env.reset(seed=seed, options=options)
        return self.observation, info

    def step(self, action: object) -> tuple[Any, float, bool, bool, dict]:
        """Take a step, and add its learned reward less its doubt.

        Args:
            action: For the environment.

        Returns:
            Gymnasium's five values. `info` gains `task_reward`, `learned_reward` and `doubt`.
        """
        learned, doubt = self._reward_and_doubt(self.features(self.observation, action))
        self.observation, paid, terminated, truncated, info = self.env.step(action)
        reward = float(paid)
        parts = {"task_reward": reward, "learned_reward": learned, "doubt": doubt}
        return self.observation, reward + learned - doubt, terminated, truncated, info | parts

    def _reward_and_doubt(self, found: Mapping[str, float | None] | ArrayLike) -> tuple[float, float]:
        if isinstance(found, Mapping):
            values = floats(SOURCE, list(found.values()))
            names = tuple(found)
        else:
            values = floats(SOURCE, found)
            names = self._names_in_order(values.size)
        key = (names, values.tobytes())
        if key not in self.known:
            if len(names) != values.size or np.isinf(values).any():
                raise InputError(f"{SOURCE} must give {len(names)} finite numbers, but gave {found!r}.")
            if len(self.known) > REMEMBERED:
                self.known.clear()
            self.known[key] = self._evaluate(Columns(SOURCE, names, values.reshape(1, -1)))
        return self.known[key]

    def _names_in_order(self, count: int) -> tuple[str, ...]:
        """Names for features that come without any: the belief's, or else numbers."""
        names = tuple(term.column for term in self.belief.terms if term.kind == "value")
        return names or tuple(map(str, range(count)))

    def _evaluate(self, situation: Columns) -> tuple[float, float]:
        """The mean reward of one situation, and the doubt about it."""
        (terms,), belief = self.belief.terms_on(situation)
        departure = terms - belief.centre
        doubt = departure @ belief.mean - self.caution(belief.weights @ departure, belief.probabilities)
        distrust = belief.coverage.distrust(terms[None])[0] if belief.coverage else 0.0
        return float(terms @ belief.mean), float(max(doubt, 0) + distrust * max(departure @ belief.mean, 0))
