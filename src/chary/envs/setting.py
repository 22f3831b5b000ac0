"""All that `chary run` needs: a world, the person who oversees it, and what only the scorer knows."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from chary.oversight.protocols import Overseer
from chary.problems.mdp import MDP, require_world


@dataclass(frozen=True, eq=False)
class Setting:
    problem: MDP  # The agent's model of the world
    overseer: Overseer
    _: KW_ONLY
    labels: object = None
    wordings: Sequence[str] = ()
    examples: object = None
    horizon: int | None = None  # Steps in an episode: by default the problem's, or 100
    truth: MDP | None = None  # What really happens, if that differs. It has the same states and actions.
    hazards: Mapping[str, np.ndarray] = field(default_factory=dict)  # By guard: the rows of the truth that do its harm

    def __post_init__(self) -> None:
        require_world(self.problem, "and an agent needs a world")
