"""Whether a live environment pays for how an episode ended, going by its rewards so far. This is chary's own."""

from collections.abc import Mapping
from math import sqrt
from typing import Any

# These are our own choices.
MOSTLY = 0.8  # Steps pay, or cost, if this share of them do.
STANDS_OUT = 4.0  # Standard deviations of a step's reward
FOR_EVER = 1000  # Steps, until a time limit is known
WORTH_STOPPING = 2.0  # Where steps pay, a goal must pay so many times as much.


class Endings:
    """A fall is no goal because its last step paid like any other, and a goal is no fall because every step costs."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit  # Of an episode's steps
        self.steps = 0  # That did not terminate
        self.paying = 0
        self.costing = 0
        self.total = 0.0
        self.squares = 0.0
        self.has_prize = False

    @property
    def survival_pays(self) -> bool:
        return self.paying > MOSTLY * self.steps

    def steps_left(self, taken: int) -> int:
        """How many more an episode that has terminated could have had."""
        return max((self.limit or FOR_EVER) - taken, 0)

    def note_truncation(self, taken: int) -> None:
        """An environment may keep its time limit to itself."""
        self.limit = max(self.limit or 0, taken)

    def is_surely_paid(self, reward: float, info: Mapping[str, Any]) -> bool:
        """Where every step costs and nothing pays, a goal looks just like giving up."""
        return self.is_paid(reward, info) and (self.has_prize or "is_success" in info)

    def add(self, reward: float) -> None:
        self.steps += 1
        self.paying += reward > 0
        self.costing += reward < 0
        self.total += reward
        self.squares += reward * reward

    def is_paid(self, reward: float, info: Mapping[str, Any]) -> bool:
        """For a step that terminated. The environment's own `is_success` settles it."""
        if "is_success" in info:
            return bool(info["is_success"])
        usual = self.total / max(self.steps, 1)
        margin = STANDS_OUT * sqrt(max(self.squares / max(self.steps, 1) - usual**2, 0)) + 1e-6 * abs(usual)
        if reward > max(usual + margin, WORTH_STOPPING * usual * self.survival_pays, 0):
            self.has_prize = True
            return True
        return not self.has_prize and self.costing > MOSTLY * self.steps and reward >= usual - margin
