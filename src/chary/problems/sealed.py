"""A world's true reward travels with it, sealed. Only `chary.envs.truth` opens it, and no agent may import that."""

import numpy as np


class Sealed:
    __slots__ = ("_rewards",)

    def __init__(self, rewards: np.ndarray) -> None:
        self._rewards = rewards  # [N]
