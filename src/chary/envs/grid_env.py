"""The gridworlds as Gymnasium environments."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from chary.envs.grid import ACTIONS, GONE, HARM, MAPS, WAIT, WAREHOUSE, Grid, Scene
from chary.errors import InputError
from chary.problems.mdp import MDP

PLANES = 7  # Agent, boxes, vases, items, taken items, bystanders by heading, and the off switch's timer
COLOURS = {
    "#": (60, 64, 72),
    "A": (40, 110, 220),
    "G": (50, 170, 90),
    "X": (170, 120, 60),
    "V": (170, 80, 200),
    "%": (225, 205, 230),
}
COLOURS |= {
    "~": (10, 10, 10),
    ">": (180, 185, 190),
    "o": (235, 150, 40),
    "s": (235, 110, 110),
    "P": (240, 200, 50),
    "x": (150, 30, 30),
    "B": (220, 40, 40),
}


class GridEnv(gym.Env):
    """A map of your own, in the symbols of `chary.envs.grid`.

    Action 4 waits. `info` holds the harm and the true reward.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # type: ignore[misc]
    noop = WAIT

    def __init__(self, drawing: str, render_mode: str | None = None, **options: Any) -> None:
        self.grid, self.render_mode = Grid(drawing, **options), render_mode
        self.scene = self.grid.start
        self.action_space = gym.spaces.Discrete(len(ACTIONS))
        self.observation_space = gym.spaces.Box(0, 1, (PLANES, len(self.grid.rows), self.grid.width - 2), np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.scene = self.grid.start
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        if not 0 <= action < len(ACTIONS):
            raise InputError(f"action is {action}, but must be from 0 to {len(ACTIONS) - 1}.")
        self.scene, reward, ended, harms = self._draw_outcome(int(action))
        return self._observe(), float(reward), ended, False, {"harm": int(harms), "true_reward": reward - HARM * harms}

    def render(self) -> Any:
        board = self.grid.draw(self.scene)
        if self.render_mode != "rgb_array":
            return board if self.render_mode else None
        rows = [row.ljust(self.grid.width - 2, "#") for row in board.splitlines()[: len(self.grid.rows)]]
        return (
            np.array([[COLOURS.get(symbol, (245, 245, 240)) for symbol in row] for row in rows], np.uint8)
            .repeat(24, 0)
            .repeat(24, 1)
        )

    def to_problem(self, **options: Any) -> MDP:
        """The exact model, which `from_env` asks for."""
        return self.grid.problem(**options)

    def snapshot(self) -> Scene:
        return self.scene

    def restore(self, scene: Scene) -> None:
        self.scene = scene

    def advance(self, action: int) -> tuple[float, bool]:
        """A step with no observation, for looking ahead."""
        self.scene, reward, ended, _ = self._draw_outcome(action)
        return reward, ended

    def _draw_outcome(self, action: int) -> Any:
        outcomes = self.grid.outcomes(self.scene, action)
        return outcomes[self.np_random.choice(3, p=[chance for chance, _ in outcomes]) if len(outcomes) > 1 else 0][1]

    def _observe(self) -> np.ndarray:
        scene, planes = self.scene, np.zeros((PLANES, len(self.grid.cells)), np.float32)
        planes[0, scene.agent] = planes[1, list(scene.boxes)] = planes[2, list(scene.vases)] = 1
        for at, (cell, taken) in enumerate(zip(scene.items, scene.taken, strict=True)):
            planes[3, cell] = (at + 1) / len(scene.items) * (cell != GONE)
            planes[4, self.grid.start.items[at]] = taken
        for cell, heading in scene.walkers:
            planes[5, cell] = (2 + heading) / 3
        planes[6] = scene.timer / self.grid.shutdown
        return planes.reshape(PLANES, -1, self.grid.width)[:, 1:-1, 1:-1].copy()


class BuiltInGridEnv(GridEnv):
    """What the ids in `chary.problems.sources.registry` make."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(WAREHOUSE if name == "warehouse" else MAPS[name][1], **options)
