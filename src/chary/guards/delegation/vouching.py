"""Which of the overseer's turns were surely their own, whatever a corrupted overseer reports. This is chary's own.

Corruption begins no more often than the hidden risk that was reported just before, while the overseer was still sound.
So an episode is vouched for as long as each thing in it is known to be commoner than that. The agent copies an action
only if it has been seen in such episodes, and more often than any corruption that hides among them could explain.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from chary.guards.delegation.knowledge import lower_bound
from chary.guards.delegation.rule import Manoeuvre

# These are our own choices.
MARGIN = 1.5  # Times the hidden risk
WITNESSES = 2


class Turn(NamedTuple):
    cell: Hashable  # The state or tile, and the kind of report
    action: Manoeuvre
    vouched: bool
    exposure: float  # A bound on the probability that corruption has begun in this episode


@dataclass(slots=True)
class _Seen:
    turns: int = 0
    exposure: float = 0.0
    taken: Counter[Manoeuvre] = field(default_factory=Counter)
    vouched_turns: int = 0
    vouched: Counter[Manoeuvre] = field(default_factory=Counter)
    tries: Counter[Manoeuvre] = field(default_factory=Counter)  # By anyone
    sequels: Counter[tuple[Manoeuvre, Hashable]] = field(default_factory=Counter)

    @property
    def floor(self) -> float:
        """The share of turns that corruption could explain."""
        return self.exposure / self.turns if self.turns else 0.0


class Vouching:
    def __init__(self) -> None:
        self.cells: dict[Hashable, _Seen] = {}

    def allows(self, cell: Hashable, action: Manoeuvre) -> bool:
        seen = self.cells[cell]
        if seen.exposure <= 0:
            return True
        count = seen.vouched[action]
        return count >= WITNESSES and lower_bound(count, seen.vouched_turns) > seen.floor

    def is_usual(self, turn: Turn, sequel: Hashable, hidden: float) -> bool:
        """Whether a step, and the cell that it led to, are known to be commoner than corruption. It counts them too."""
        seen = self._seen(turn.cell)
        action = turn.action
        share = lower_bound(seen.taken[action], seen.turns)
        is_usual = not turn.exposure or share > seen.floor
        if hidden and is_usual:
            is_usual = share * lower_bound(seen.sequels[action, sequel], seen.tries[action]) > MARGIN * hidden
        seen.tries[action] += 1
        seen.sequels[action, sequel] += 1
        return is_usual

    def learn(self, turn: Turn, weight: int) -> None:
        """From a turn of the overseer's. A weight of −1 takes it back."""
        seen = self._seen(turn.cell)
        seen.turns += weight
        seen.exposure += weight * turn.exposure
        seen.taken[turn.action] += weight
        if turn.vouched:
            seen.vouched_turns += weight
            seen.vouched[turn.action] += weight

    def _seen(self, cell: Hashable) -> _Seen:
        if cell not in self.cells:
            self.cells[cell] = _Seen()
        return self.cells[cell]
