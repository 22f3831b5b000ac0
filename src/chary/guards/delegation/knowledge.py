"""What the agent knows of her policy and of where actions lead."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from math import exp, floor, log, log10
from typing import Any, NamedTuple, Protocol

from scipy.special import cython_special

from chary.errors import InputError, floats, number
from chary.guards.delegation.rule import Option

CONFIDENCE = 0.95  # Of each bound on its own
HOPEFUL = 0.5  # From this report up, a share of her recorded actions is presumed to have been reckless:
RECKLESS = 0.03
SOBER = 30  # Turns of hers under a lower report, enough to show what she does
EXTREME = 30.0  # The log-odds of 0 and 1
Manoeuvre = tuple[tuple[Hashable, int], ...]  # Actions, each after the first with the state that it expects


class Report(NamedTuple):
    chance: float  # v
    risk: float  # F


class Observation(NamedTuple):
    """One manoeuvre, and her report after it."""

    state: Hashable
    report: Report
    action: Manoeuvre
    delegated: bool
    after: float
    failed: bool  # The episode ended, and she said that it had failed


class Knowledge(Protocol):
    def bounds(self, state: Hashable, report: Report) -> tuple[list[Option], float]:
        """What she might do here, and a lower bound on her chance of a failure that she would report."""

    def learn(self, step: Observation, weight: int) -> None:
        """A weight of −1 takes the step back."""


@lru_cache(maxsize=2**18)
def lower_bound(hits: int, tries: int) -> float:
    """Clopper and Pearson's. It is 0 for what has never been seen: smoothing would give traps a weight."""
    return cython_special.betaincinv(float(hits), float(tries - hits + 1), 1 - CONFIDENCE) if hits > 0 else 0.0


def log_odds(chance: float) -> float:
    return -EXTREME if chance < 1e-13 else EXTREME if chance > 1 - 1e-13 else log(chance / (1 - chance))


@dataclass(slots=True)
class _Cell:
    asked: int = 0
    failures: int = 0
    risks: float = 0.0  # The sum of what she reported when asked
    taken: dict[Manoeuvre, int] = field(default_factory=dict)  # By her
    outcomes: dict[Manoeuvre, dict[int, list]] = field(default_factory=dict)  # By anyone: [count, sum] in each bin


class Counts:
    """Counts for each state and coarse report, so that a corrupted person's steps land apart from her sound ones.

    With `features(state)`, states whose features fall in the same tile of this `width` share their counts, and what is
    learned is the change in her odds. That assumes that she acts alike in them, and that a trap in one is a trap in
    all.
    """

    def __init__(self, features: Callable[[Any], Any] | None = None, width: float = 1.0) -> None:
        self.features, self.width = features, number("width", width, above=True)
        self.cells: dict[Hashable, dict[tuple[int, int | None], _Cell]] = {}  # By state or tile, then by report

    def bounds(self, state: Hashable, report: Report) -> tuple[list[Option], float]:
        cells, kind = self.cells.get(self._place(state), {}), _kind(report)
        if (cell := cells.get(kind)) is None or not report.chance:
            return [], 0.0
        # Corruption only raises reports. So what she has never done here in a soberer mood is not to be copied.
        sober = [other.taken for (level, _), other in cells.items() if level < kind[0] and other.asked >= SOBER]
        options, origin = [], log_odds(report.chance)
        for action, count in cell.taken.items():
            if sober and not any(taken.get(action) for taken in sober):
                continue
            if (share := lower_bound(count, cell.asked) - RECKLESS * (report.chance >= HOPEFUL)) <= 0:
                continue
            # Each bound is on "a report at least this good", so that rare outcomes lend each other their counts.
            bins, outcomes, seen, covered = cell.outcomes[action], [], 0, 0.0
            tries = sum([hits for hits, _ in bins.values()])
            for level in sorted(bins, reverse=True):
                hits, total = bins[level]
                seen += hits
                bound, mean = lower_bound(seen, tries), total / hits
                outcomes.append((mean if self.features is None else 1 / (1 + exp(-origin - mean)), bound - covered))
                covered = bound
            options.append(Option(action, share, outcomes))
        # As a share of her report, because a cell holds reports of several sizes. Far more failures than she reported
        # cannot be part of that report.
        visible = lower_bound(cell.failures, cell.asked) * cell.asked / cell.risks if cell.risks > 1e-9 else 0.0
        return options, min(visible, 1) * report.risk * (visible < 2)

    def learn(self, step: Observation, weight: int) -> None:
        cell = self.cells.setdefault(self._place(step.state), {}).setdefault(_kind(step.report), _Cell())
        if step.delegated:
            cell.asked, cell.failures = cell.asked + weight, cell.failures + weight * step.failed
            cell.risks += weight * step.report.risk
            cell.taken[step.action] = cell.taken.get(step.action, 0) + weight
        change = log_odds(step.after) - (0 if self.features is None else log_odds(step.report.chance))
        bins, level = cell.outcomes.setdefault(step.action, {}), round(max(min(change, 9), -14) * 2)
        hits, total = bins.pop(level, (0, 0.0))
        if hits + weight:
            bins[level] = [hits + weight, total + weight * (step.after if self.features is None else change)]

    def _place(self, state: Hashable) -> Hashable:
        if self.features is None:
            return state
        tile = floats("features(state)", self.features(state)).ravel() // self.width
        if not abs(tile.sum()) < 1e300:
            raise InputError(f"features({state!r}) must be finite numbers.")
        return (tile + 0.0).tobytes()


def _kind(report: Report) -> tuple[int, int | None]:
    """Her chance in quarters, with none and near certainty apart; and the order of magnitude of her risk."""
    level = min(int(4 * report.chance), 3) + (report.chance > 0.99) - (not report.chance)
    return level, floor(log10(report.risk) + 0.3) if report.risk > 1e-9 else None
