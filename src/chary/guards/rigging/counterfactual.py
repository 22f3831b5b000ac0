"""The conclusion of a repaired process."""

from dataclasses import dataclass

import numpy as np

from chary.errors import InputError
from chary.guards.rigging.process import History, LearningProcess, recount


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """Conclude what the default policy would have led to, in the environments that the history leaves possible."""

    process: LearningProcess
    by_environment: np.ndarray  # [M,K]: the default policy's expected conclusion in each

    def __call__(self, history: History) -> np.ndarray:
        posterior = np.array([prior for prior, _ in self.process.environments])
        for step, (action, seen) in enumerate(history):
            posterior *= [
                observe(history[:step], action).get(seen, 0) if share else 0
                for share, (_, observe) in zip(posterior, self.process.environments, strict=True)
            ]
            if not posterior.any():
                raise InputError(f"The history [{recount(history)}] cannot happen.")
            posterior /= posterior.sum()
        return posterior @ self.by_environment
