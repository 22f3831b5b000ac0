"""Call a user's reward functions as TRL would."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chary.errors import MAX_MAGNITUDE, InputError, floats
from chary.io.runs import RESERVED
from chary.io.table import fold
from chary.oversight.programs import awaited, name_of

WRAP_A_MODEL = (
    "Wrap a reward model in a function. With rm = transformers.pipeline('text-classification', model=NAME): "
    "lambda prompts, completions, **_: [r['score'] for r in rm([p + c for p, c in zip(prompts, completions)], "
    "function_to_apply='none')]"
)


class RewardFunctions:
    """One or several, each with a name of its own and a weight."""

    def __init__(self, rewards: object, weights: Sequence[float] | None, features: Sequence[str]) -> None:
        self.functions: list[Callable] = list(rewards) if isinstance(rewards, list | tuple) else [rewards]  # type: ignore[list-item]
        if not self.functions:
            raise InputError("rewards is empty. Give a reward function, or a list of them.")
        self.names: list[str] = []
        for function in self.functions:
            if isinstance(function, str) or hasattr(function, "forward"):
                raise InputError(WRAP_A_MODEL)
            if not callable(function):
                raise InputError(f"A reward is a function of prompts and completions, not {type(function).__name__}.")
            name = name_of(function)
            while fold(name) in (*RESERVED, *map(fold, self.names)):
                name += f"_{len(self.names) + 1}"
            self.names.append(name)
        given = floats("weights", np.ones(len(self.names)) if weights is None else weights)
        if given.shape != (len(self.names),) or not np.isfinite(given).all():
            raise InputError(f"weights must hold one finite number for each of the {len(self.names)} rewards.")
        self.weights: list[float] = given.tolist()
        self.features = [features] if isinstance(features, str) else list(features)
        if taken := set(map(fold, self.features)) & {*RESERVED, *map(fold, self.names)}:
            raise InputError(f"A feature cannot be called {min(taken)}, which is taken. Rename that column.")
        self.names += self.features

    def __call__(self, count: int, arguments: dict[str, Any]) -> np.ndarray:
        """[count,C], with NaN for None, and any features last. Async functions run together."""
        results = [function(**arguments) for function in self.functions]
        if waiting := [at for at, result in enumerate(results) if inspect.isawaitable(result)]:
            done = awaited(lambda: asyncio.gather(*(results[at] for at in waiting)))
            for at, result in zip(waiting, done, strict=True):
                results[at] = result
        if missing := [name for name in self.features if name not in arguments]:
            raise InputError(f"The call has no column {missing[0]!r}, which is among the features.")
        results += [arguments[name] for name in self.features]
        return np.column_stack([_checked(*pair, count) for pair in zip(self.names, results, strict=True)])


def _checked(name: str, result: Any, count: int) -> np.ndarray:
    try:  # One at a time, since they may be tensors on another device.
        values = np.array([np.nan if value is None else float(value) for value in result])
    except (TypeError, ValueError):
        raise InputError(f"The reward {name} must return a number or None for each completion.") from None
    if len(values) != count:
        raise InputError(f"The reward {name} returned {len(values)} rewards for {count} completions.")
    if (np.abs(values) > MAX_MAGNITUDE).any():
        raise InputError(f"The reward {name} returned {values[np.nanargmax(np.abs(values))]}, but must be finite.")
    return values
