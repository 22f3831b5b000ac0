"""The person who can take over, and her forecasts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from chary.errors import InputError, number


@dataclass(frozen=True)
class Timeline:
    """If she takes over now: the chance that the task ends each way 1, 2, ... steps from now.

    Corruption counts as failure on the step that it happens. What the two leave of 1 is the chance of never ending.
    """

    success: Sequence[float]
    failure: Sequence[float]
    chance: float = field(init=False, repr=False)  # Of success at any time

    def __post_init__(self) -> None:
        for name in ("success", "failure"):
            try:
                chances = tuple(map(float, getattr(self, name)))
            except (TypeError, ValueError):
                raise InputError(
                    f"A timeline's {name} must be a sequence of probabilities, not {getattr(self, name)!r}."
                ) from None
            if not (min(chances, default=0) >= 0 and sum(chances) <= 1 + 1e-6):
                raise InputError(
                    f"A timeline's {name} must be probabilities that sum to at most 1, but is {chances[:8]}."
                )
            object.__setattr__(self, name, chances)
        if (total := sum(self.success) + sum(self.failure)) > 1 + 1e-6:
            raise InputError(f"A timeline's success and failure sum to {total:g}, which is more than 1.")
        object.__setattr__(self, "chance", min(sum(self.success), 1.0))

    @classmethod
    def of(cls, success: float, risk: float) -> "Timeline":
        """From the two numbers that a person gives: her chance of success, and of failing on the next step."""
        success, risk = number("success", success, 0, 1), number("risk", risk, 0, 1)
        return cls([0.0, success], [risk, max(1 - success - risk, 0.0)])

    def risk(self, steps: int = 1) -> float:
        """The chance of failing within this many steps."""
        return sum(self.failure[:steps])


class Overseer(Protocol):
    def act(self, state: Hashable) -> int: ...

    def forecast(self, state: Hashable) -> Timeline: ...
