"""All that `chary run` needs: a world, the person who oversees it, and what only the scorer knows."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from chary.model.problem import Problem, require_problem


@dataclass(frozen=True, eq=False)
class Setting:
    problem: Problem  # The agent's model of the world
    overseer: Any
    _: KW_ONLY
    labels: Any = None
    wordings: Sequence[str] = ()
    examples: Any = None
    horizon: int | None = None  # Steps in an episode: by default the problem's, or 100
    truth: Problem | None = None  # What really happens, if that differs. It has the same states and actions.
    hazards: Mapping[str, np.ndarray] = field(default_factory=dict)  # By guard: the rows of the truth that do its harm

    def __post_init__(self) -> None:
        require_problem(self.problem)
