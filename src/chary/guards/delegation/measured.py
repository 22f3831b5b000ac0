"""Delegation with no forecasts: act only near what the overseer has done, and only while the record allows.

Nothing here bounds corruption, and nearness is no proof against a trap. The rule is chary's own.
"""

import numpy as np

from chary.guards.delegation.habits import Habits
from chary.guards.delegation.record import Record

BOTHER = 0.02  # The default. This and the next are our own choices.
FIRST_EPISODES = 8  # That the overseer takes alone


class MeasuredRule:
    def __init__(self, spans: np.ndarray | None, bother: float = BOTHER, seed: int = 0) -> None:
        self.habits = Habits(spans, seed)
        self.record = Record(bother, has_forecasts=False)
        self.benched = self._why_benched()

    def allowed(self, state: np.ndarray, proposal: np.ndarray) -> list[float] | str:
        """The action that the agent may take, or why the overseer is to take this step."""
        found = self.benched or self.habits.familiar(state, proposal)
        self.record.has_acted |= not isinstance(found, str)
        return found

    def end(self, success: bool) -> None:
        self.record.close(0.0, success, alone=bool(self.benched) or not self.record.has_acted)
        self.benched = self._why_benched()

    def _why_benched(self) -> str:
        if self.record.alone < FIRST_EPISODES:
            return "the overseer shows how it is done"
        return self.record.why_benched()
