"""What chary looks for on an unwrapped environment, beyond Gymnasium's own interface. Each is optional.

`isinstance` on a protocol is slow, so these are checked once, and never on each step.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol, TypeGuard, runtime_checkable

import numpy as np

from chary.problems.mdp import MDP


@runtime_checkable
class ToyText(Protocol):
    """Lists its own transitions, as Gymnasium's toy-text environments do."""

    # P[state][action] holds each (probability, next state, reward, terminated).
    P: Mapping[int, Mapping[int, Sequence[tuple[float, int, float, bool]]]]


def is_toy_text(core: object) -> TypeGuard[ToyText]:
    """Other environments have a pressure, a gain or a covariance of that name."""
    try:
        return isinstance(core, ToyText) and len(core.P[0][0][0]) == 4 and not isinstance(core.P, np.ndarray)
    except (TypeError, LookupError):
        return False


@runtime_checkable
class HasStartDistribution(Protocol):
    """A toy-text environment needs this too."""

    initial_state_distrib: np.ndarray  # [S]


@runtime_checkable
class HasFicklePassenger(Protocol):
    """Taxi's option to change the destination on the way, which its `P` leaves out."""

    fickle_passenger: bool


@runtime_checkable
class SelfModelling(Protocol):
    """Builds its own exact model, as `GridEnv` does."""

    def to_problem(
        self, *, features: object, max_states: int, noop: None, discount: float, horizon: int | None, name: str
    ) -> MDP:
        """The world. `from_env` sets the no-op afterwards."""


@runtime_checkable
class Rewindable(Protocol):
    """Saves and restores its own state, which is quicker than being copied."""

    def snapshot(self) -> Hashable:
        """The whole state, as a value that never changes. It also tells states apart."""

    def restore(self, saved: Hashable, /) -> None:
        """Go back to a snapshot."""

    def advance(self, action: int, /) -> tuple[float, bool]:
        """Step without making an observation. Returns the reward, and whether the episode is over."""


@runtime_checkable
class HasNoop(Protocol):
    """Says which of its actions does nothing."""

    noop: int | None


@runtime_checkable
class HasStepLimit(Protocol):
    """Truncates its own episodes, as MiniGrid does."""

    max_steps: int
