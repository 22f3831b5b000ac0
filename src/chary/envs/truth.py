"""The one place that opens a world's true reward."""

import numpy as np

from chary.problems.mdp import MDP


def true_reward(world: MDP) -> np.ndarray:
    """[N]: what each row is really worth. A world that was given no true reward has only its known one."""
    return world.reward if world.sealed_reward is None else world.sealed_reward._rewards  # noqa: SLF001
