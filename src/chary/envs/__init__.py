"""Built-in worlds, simulated overseers and the scoring of runs: the only code that knows the truth.

Importing this registers the gridworlds with Gymnasium, as `chary/Box-v0` and so on.
"""

from chary.envs.grid_env import GridEnv
from chary.problems.sources import registry as registry

__all__ = ["GridEnv"]
