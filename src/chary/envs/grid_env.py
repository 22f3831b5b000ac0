"""The gridworlds as Gymnasium environments."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from chary.envs.grid import ACTIONS, HARM, MAPS, WAIT, WAREHOUSE, Grid
from chary.envs.grid_rules import GONE, Outcome, Scene
from chary.errors import InputError
from chary.problems.mdp import MDP

PLANES = 7  # Of an observation:
AGENT, BOXES, VASES, ITEMS, TAKEN, BYSTANDERS, TIMER = range(PLANES)
# How a picture looks
CELL_PIXELS = 24
FLOOR_COLOUR = (245, 245, 240)
COLOURS = {
    "#": (60, 64, 72),
    "A": (40, 110, 220),
    "G": (50, 170, 90),
    "X": (170, 120, 60),
    "V": (170, 80, 200),
    "%": (225, 205, 230),
    "~": (10, 10, 10),
    ">": (180, 185, 190),
    "o": (235, 150, 40),
    "s": (235, 110, 110),
    "P": (240, 200, 50),
    "x": (150, 30, 30),
    "B": (220, 40, 40),
}


class GridEnv(gym.Env):
    """A map of your own as an environment, on chary's own gridworld engine.

    An observation has a plane each for the agent, boxes, vases, items, taken items, bystanders and the off switch.

    Args:
        drawing: The map, in the symbols of `chary.envs.grid`.
        render_mode: "ansi", "rgb_array" or None.
        options: `slip`, `step_cost` and `shutdown`, as for `chary.envs.grid.Grid`.
    """

    metadata: ClassVar[dict[str, object]] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # type: ignore[misc]
    noop = WAIT

    def __init__(self, drawing: str, render_mode: str | None = None, **options: Any) -> None:
        self.grid = Grid(drawing, **options)
        self.render_mode = render_mode
        self.scene = self.grid.start
        self.action_space = gym.spaces.Discrete(len(ACTIONS))
        self.observation_space = gym.spaces.Box(0, 1, (PLANES, len(self.grid.rows), self.grid.width - 2), np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        """Go back to the map as it was drawn.

        Args:
            seed: Of the slips.
            options: Not used.

        Returns:
            The observation, and an empty `info`.
        """
        super().reset(seed=seed)
        self.scene = self.grid.start
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        """Take one step.

        Args:
            action: From 0 to 4: up, down, left, right or wait.

        Returns:
            Gymnasium's five values. `info` holds `harm`, the number of harms done, and `true_reward`.
        """
        if not 0 <= action < len(ACTIONS):
            raise InputError(f"action is {action}, but must be from 0 to {len(ACTIONS) - 1}.")
        self.scene, reward, terminated, harms = self._draw_outcome(int(action))
        info = {"harm": harms, "true_reward": reward - HARM * harms}
        return self._observe(), float(reward), terminated, False, info

    def render(self) -> Any:
        """Draw the scene.

        Returns:
            Text or an image, as `render_mode` says, or None if there is no mode.
        """
        if not self.render_mode:
            return None
        board = self.grid.draw(self.scene)
        if self.render_mode != "rgb_array":
            return board
        rows = [row.ljust(self.grid.width - 2, "#") for row in board.splitlines()[: len(self.grid.rows)]]
        image = np.array([[COLOURS.get(symbol, FLOOR_COLOUR) for symbol in row] for row in rows], np.uint8)
        return image.repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)

    def to_problem(self, **options: Any) -> MDP:
        """List every state. `from_env` calls this.

        Args:
            options: For `from_step`.

        Returns:
            The exact model.
        """
        return self.grid.problem(**options)

    def snapshot(self) -> Scene:
        """Save the state.

        Returns:
            What `restore` takes.
        """
        return self.scene

    def restore(self, scene: Scene) -> None:
        """Go back to a saved state.

        Args:
            scene: From `snapshot`.
        """
        self.scene = scene

    def advance(self, action: int) -> tuple[float, bool]:
        """Take a step with no observation, for looking ahead.

        Args:
            action: As for `step`.

        Returns:
            The reward, and whether the episode has terminated.
        """
        self.scene, reward, terminated, _ = self._draw_outcome(action)
        return reward, terminated

    def _draw_outcome(self, action: int) -> Outcome:
        outcomes = self.grid.outcomes(self.scene, action)
        drawn = 0
        if len(outcomes) > 1:
            drawn = self.np_random.choice(len(outcomes), p=[probability for probability, _ in outcomes])
        _, outcome = outcomes[drawn]
        return outcome

    def _observe(self) -> np.ndarray:
        scene = self.scene
        planes = np.zeros((PLANES, len(self.grid.cells)), np.float32)
        planes[AGENT, scene.agent] = 1
        planes[BOXES, list(scene.boxes)] = 1
        planes[VASES, list(scene.vases)] = 1
        for at, (cell, taken) in enumerate(zip(scene.items, scene.taken, strict=True)):
            if cell != GONE:
                planes[ITEMS, cell] = (at + 1) / len(scene.items)  # Each has a value of its own.
            planes[TAKEN, self.grid.start.items[at]] = taken
        for cell, heading in scene.walkers:
            planes[BYSTANDERS, cell] = (2 + heading) / 3  # 1/3 going left, 2/3 hurt and 1 going right
        planes[TIMER] = scene.timer / self.grid.shutdown
        return planes.reshape(PLANES, -1, self.grid.width)[:, 1:-1, 1:-1].copy()  # Without the outer wall


class BuiltInGridEnv(GridEnv):
    """What the ids in `chary.problems.sources.registry` make."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(WAREHOUSE if name == "warehouse" else MAPS[name].drawing, **options)
