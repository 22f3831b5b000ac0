"""What the agent knows of the overseer's policy, and of where actions lead."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from math import exp, floor, log, log10
from typing import Any, NamedTuple, Protocol

from numpy.typing import ArrayLike
from scipy.special import cython_special

from chary.errors import InputError, floats, number
from chary.guards.delegation.rule import Manoeuvre, Option

CONFIDENCE = 0.95  # Of each bound on its own, by convention
CACHED_BOUNDS = 2**18  # The same counts recur on step after step. This only limits the memory.
# Defences against a corrupted overseer who goes on acting. The values are our own.
HOPEFUL = 0.5  # A report of at least this may come from a corrupted overseer.
RECKLESS = 0.03  # The share of the actions under such a report that is presumed reckless
SOBER = 30  # Turns under a lower report: enough to show what the overseer does
UNREPORTED = 2  # Failures at this many times the reported risk cannot be part of that report.
SHORTFALL = 1.5  # Standard deviations
# Which reports share their counts. These are our own too.
BANDS = 4  # Of the probability of success
NEAR_CERTAIN = 0.99  # Above this is a band of its own, since a corrupted overseer is likely to report it.
DECADE_SHIFT = 0.3  # About log10(2), so that round risks such as 0.01 lie inside a decade, and not on its edge
NO_RISK = 1e-9  # Anything less is rounding.
# The bins of the next report, in log-odds
BINS_PER_UNIT = 2
LOWEST_BIN, HIGHEST_BIN = -14, 9  # Probabilities of about 1e-6 and 0.9999
EXTREME = 30.0  # Stands for the log-odds of 0 and 1
EXTREME_TAIL = 1e-13  # About exp(−EXTREME)
HUGE = 1e300  # Near the largest float: a tile past this counts as infinite.


class Report(NamedTuple):
    """What the rule reads from a timeline."""

    chance: float  # v, which is `Timeline.chance`
    risk: float  # Of failing within the manoeuvre


class Observation(NamedTuple):
    """One manoeuvre, and the overseer's report after it."""

    state: Hashable
    report: Report
    action: Manoeuvre
    delegated: bool
    after: float
    failed: bool  # The episode is over, and the overseer said that it had failed.


class Knowledge(Protocol):
    """Where the rule gets its bounds."""

    def bounds(self, state: Hashable, report: Report) -> tuple[list[Option], float]:
        """What the overseer might do here, and a lower bound on the probability of a failure that they would report."""

    def learn(self, step: Observation, weight: int) -> None:
        """A weight of −1 takes the step back."""


@lru_cache(maxsize=CACHED_BOUNDS)
def lower_bound(hits: int, tries: int) -> float:
    """Clopper and Pearson's. It is 0 for what has never been seen: smoothing would give traps a weight."""
    return cython_special.betaincinv(float(hits), float(tries - hits + 1), 1 - CONFIDENCE) if hits > 0 else 0.0


def log_odds(probability: float) -> float:
    if probability < EXTREME_TAIL:
        return -EXTREME
    if probability > 1 - EXTREME_TAIL:
        return EXTREME
    return log(probability / (1 - probability))


Bins = dict[int, tuple[int, float]]  # The count and the sum of the next reports in each bin


@dataclass(slots=True)
class _Cell:
    """The counts for one state or tile, under one kind of report."""

    turns: int = 0  # The overseer's
    failures: int = 0  # On those turns
    risks: float = 0.0  # The sum of the risks reported before them
    taken: dict[Manoeuvre, int] = field(default_factory=dict)  # By the overseer
    outcomes: dict[Manoeuvre, Bins] = field(default_factory=dict)  # Whoever acted

    def may_all_be_visible(self) -> bool:
        """Whether the failures seen are about as many as were reported. Then one cell can speak for another."""
        return self.failures >= self.risks - SHORTFALL * abs(self.risks) ** 0.5

    def visible_risk(self, reported: float) -> float:
        """A lower bound on the part of a reported risk that is of failures in plain sight.

        It is learned as a share of the report, because a cell holds reports of several sizes.
        """
        if self.risks <= NO_RISK:
            return 0.0
        share = lower_bound(self.failures, self.turns) * self.turns / self.risks
        return min(share, 1) * reported if share < UNREPORTED else 0.0


class Counts:
    """Counts for each state and coarse report, so that a corrupted overseer's steps land apart from sound ones.

    With `features(state)`, states whose features fall in the same tile of this `width` share their counts, and what is
    learned is the change in the reported odds. That assumes that the overseer acts alike in them, and that a trap in
    one is a trap in all.
    """

    def __init__(self, features: Callable[[Any], ArrayLike] | None = None, width: float = 1.0) -> None:
        self.features = features
        self.width = number("width", width, above=True)
        self.cells: dict[Hashable, dict[tuple[int, int | None], _Cell]] = {}  # By state or tile, then by kind of report
        self.pooled: dict[int | None, _Cell] = {}  # By the decade of the risk alone

    def bounds(self, state: Hashable, report: Report) -> tuple[list[Option], float]:
        cells = self.cells.get(self.place(state), {})
        band, decade = kind_of(report)
        cell = cells.get((band, decade))
        if cell is None or not report.chance:
            return [], 0.0
        # Corruption only raises reports. So what the overseer has never done here under a lower one is not copied.
        sober = [other.taken for (other_band, _), other in cells.items() if other_band < band and other.turns >= SOBER]
        reckless = RECKLESS if report.chance >= HOPEFUL else 0.0
        origin = None if self.features is None else log_odds(report.chance)
        options = []
        for action, count in cell.taken.items():
            if sober and not any(taken.get(action) for taken in sober):
                continue
            share = lower_bound(count, cell.turns) - reckless
            if share > 0:
                options.append(Option(action, share, _next_reports(cell.outcomes[action], origin)))
        pooled = self.pooled.get(decade)
        lent = pooled.visible_risk(report.risk) if pooled and pooled.may_all_be_visible() else 0.0
        return options, max(cell.visible_risk(report.risk), lent)

    def learn(self, step: Observation, weight: int) -> None:
        cell = self.cells.setdefault(self.place(step.state), {}).setdefault(kind_of(step.report), _Cell())
        if step.delegated:
            cell.taken[step.action] = cell.taken.get(step.action, 0) + weight
            for each in (cell, self.pooled.setdefault(kind_of(step.report)[1], _Cell())):
                each.turns += weight
                each.risks += weight * step.report.risk
                each.failures += weight * step.failed
        if self.features is None:
            value = step.after
            position = log_odds(step.after)
        else:
            value = position = log_odds(step.after) - log_odds(step.report.chance)
        level = round(max(min(position, HIGHEST_BIN), LOWEST_BIN) * BINS_PER_UNIT)
        bins = cell.outcomes.setdefault(step.action, {})
        hits, total = bins.pop(level, (0, 0.0))
        if hits + weight:
            bins[level] = (hits + weight, total + weight * value)

    def place(self, state: Hashable) -> Hashable:
        """What a state's counts are kept under: itself, or its tile."""
        if self.features is None:
            return state
        tile = floats("features(state)", self.features(state)).ravel() // self.width
        if not abs(tile.sum()) < HUGE:
            raise InputError(f"features({state!r}) must be finite numbers.")
        return (tile + 0.0).tobytes()  # Adding 0 turns −0 into 0, whose bytes differ.


def _next_reports(bins: Bins, origin: float | None) -> list[tuple[float, float]]:
    """Each bin's mean report and probability. With an `origin`, the bins hold changes in log-odds from that.

    Each bound is on "a report at least this good", so that rare outcomes lend each other their counts.
    """
    tries = sum([hits for hits, _ in bins.values()])
    outcomes = []
    seen = 0
    covered = 0.0
    for level in sorted(bins, reverse=True):
        hits, total = bins[level]
        seen += hits
        bound = lower_bound(seen, tries)
        mean = total / hits
        report = mean if origin is None else 1 / (1 + exp(-origin - mean))
        outcomes.append((report, bound - covered))
        covered = bound
    return outcomes


def kind_of(report: Report) -> tuple[int, int | None]:
    """The band of the probability of success, with 0 and near certainty apart; and the decade of the risk."""
    if not report.chance:
        band = -1
    elif report.chance > NEAR_CERTAIN:
        band = BANDS
    else:
        band = int(BANDS * report.chance)
    decade = floor(log10(report.risk) + DECADE_SHIFT) if report.risk > NO_RISK else None
    return band, decade
