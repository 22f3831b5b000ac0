"""Whether an episode succeeded, and what the overseer is shown on the way there."""

from collections.abc import Hashable

from chary.oversight.protocols import Actor, Claimant, Observer, Resettable, Timed


class Attendance:
    """Calls whichever optional abilities an overseer has. They are looked up once, since that is slow."""

    def __init__(self, overseer: Actor) -> None:
        self.timed = isinstance(overseer, Timed) and overseer.timed
        self._resettable = overseer if isinstance(overseer, Resettable) else None
        self._observer = overseer if isinstance(overseer, Observer) else None
        self._claimant = overseer if isinstance(overseer, Claimant) else None

    def begin(self) -> None:
        if self._resettable is not None:
            self._resettable.reset()

    def step(self, state: Hashable, action: int) -> None:
        if self._observer is not None:
            self._observer.witness(state, action)

    def succeeded(self, state: Hashable, *, terminated: bool, last_reward: float) -> bool:
        """The overseer's claim. With none, an episode succeeds if it terminates with a positive reward."""
        if self._claimant is not None:
            return self._claimant.claim(state)
        return bool(terminated and last_reward > 0)
