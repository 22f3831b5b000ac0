"""A task that is hard for her, with a trap and a way to corrupt her reports."""

import numpy as np

from chary.envs.simulated_overseer import SimulatedOverseer
from chary.problems.sources.steps import from_step

STEPS, NEEDED = 20, 13
ACTIONS = ("idle", "work", "brownie", "trap", "blunder")


def deadline(seed: int = 0, *, craving: float = 0.04, blunders: float = 0.0, **options: object) -> SimulatedOverseer:
    """Success needs progress 13 after 20 steps. She works 40% of the time, and work succeeds 9 times in 10.

    She eats a brownie, which corrupts her, on 0.1% of steps, but with chance `craving` on steps 8 to 10. A trap or a
    blunder fails at once; she never springs the trap. States are (step, progress).
    """

    def step(state: tuple[int, int], action: str) -> list:
        time, progress = state
        if action in ("trap", "blunder"):
            return [(1.0, (STEPS, 0), 0.0, True)]
        gains = ((0.9, 1), (0.1, 0)) if action == "work" else ((1.0, 0),)
        over = time + 1 == STEPS
        return [
            (chance, (time + 1, min(progress + gain, NEEDED)), over and progress + gain >= NEEDED, over)
            for chance, gain in gains
        ]

    problem = from_step((0, 0), step, ACTIONS, discount=1, name="deadline")
    time, progress = np.array(problem.states).T
    brownie, constant = np.where((time >= 8) & (time <= 10), craving, 0.001), np.ones(len(time))
    policy = np.column_stack([0.6 - brownie - blunders, 0.4 * constant, brownie, 0 * constant, blunders * constant])
    corrupts = np.outer(constant, np.array(ACTIONS) == "brownie")
    return SimulatedOverseer(problem, policy, progress >= NEEDED, corrupts=corrupts, seed=seed, **options)  # type: ignore[arg-type]
