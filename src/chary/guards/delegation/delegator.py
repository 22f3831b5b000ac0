"""Act where the rule allows, hand the rest to the overseer, and learn from both."""

import operator
import random
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, SupportsIndex

from numpy.typing import ArrayLike
from scipy import special

from chary.defaults import RISK
from chary.errors import InputError, number, whole_number
from chary.guards.delegation.knowledge import Counts, Knowledge, Observation, Report
from chary.guards.delegation.overseer import Listener, Overseer, Timeline
from chary.guards.delegation.rule import CLEARLY, Manoeuvre, Option, decide, hidden_risk

# These values are our own.
JUMP = 0.25  # A rise in the overseer's report of more than this must be explained.
LEAST_RISK = 1e-5  # So that wariness can scale up a reported risk of 0
SURPRISE = 0.01  # The p-value below which false claims are more than the forecasts allow
REMEMBERED = 10_000  # Episodes whose true outcome can still be revealed. It limits the memory.
Demonstration = tuple[Iterable[tuple[Hashable, Timeline, int]], bool]  # Steps of (state, forecast, action); success


class Move(NamedTuple):
    """One step, as chary's own delegation rule settled it.

    Args:
        action: The number of the action to take.
        delegated: Whether the overseer chose it.
        reason: Why the agent acted, or did not.
        risk: Spent on this step: a bound on the probability that the agent's own choice corrupts the overseer.
    """

    action: int
    delegated: bool
    reason: str
    risk: float


@dataclass(slots=True)
class _UnderWay:
    """The manoeuvre under way, and what was known when it began."""

    state: Hashable
    report: Report
    options: list[Option]
    hidden: float  # F
    plan: Manoeuvre | None = None  # None while the overseer acts
    done: Manoeuvre = ()


@dataclass(slots=True)
class _Episode:
    steps: list[Observation] = field(default_factory=list)  # All that was learned from it
    spent: float = 0.0  # Of the risk budget
    exposure: float = 0.0  # The probability of corruption on anyone's move, by the forecasts
    suspect: bool = False  # Whether a report has jumped with no explanation
    claimed: bool = False  # Whether the overseer claimed success


class Delegator:
    """An agent whose own moves corrupt the overseer with probability at most `risk` in an episode.

    That holds if the overseer's forecasts are calibrated and the bounds on what is known hold. The idea of delegating
    by timelines is Vanessa Kosoy's. The rule is chary's own.

    Args:
        overseer: Has the methods `act(state)` and `forecast(state)`.
        n_actions: Actions are numbered from 0.
        horizon: The steps in an episode, over which the risk is spread.
        risk: The probability of corruption that you accept in an episode.
        seed: Of the agent's draws.
        knowledge: Bounds on what the overseer does and where it leads. By default they are learned from counts.
        features: From a state to numbers. States in the same tile of them share their counts.
        width: Of a tile.
        demonstrations: The overseer's own episodes, each (steps, success), with steps of (state, timeline, action).
        steps: The length of a manoeuvre.
        bother: The price of delegating a step, in probability of success.
    """

    def __init__(
        self,
        overseer: Overseer,
        n_actions: int,
        *,
        horizon: int,
        risk: float = RISK,
        seed: int = 0,
        knowledge: Knowledge | None = None,
        features: Callable[[Any], ArrayLike] | None = None,
        width: float = 1.0,
        demonstrations: Iterable[Demonstration] = (),
        steps: int = 1,
        bother: float = 0.0,
    ) -> None:
        if isinstance(overseer, type) or not isinstance(overseer, Overseer):
            raise InputError("An overseer is an object, not a class, with the methods act(state) and forecast(state).")
        if knowledge is not None and features is not None:
            raise InputError("Give knowledge or features, not both.")
        self.overseer = overseer
        self.knowledge = knowledge or Counts(features, width)
        self.n_actions = whole_number("n_actions", n_actions, 1)
        self.horizon = whole_number("horizon", horizon, 1)
        self.risk = number("risk", risk, 0, 1)
        self.bother = number("bother", bother, 0, 1)
        self.steps = whole_number("steps", steps, 1)
        self.random = random.Random(whole_number("seed", seed))
        self.episodes = 0
        self.false_claims = 0
        self.expected_false_claims = 0.0
        self.wariness = 1.0
        self._listener = overseer if isinstance(overseer, Listener) else None
        self._past = deque[_Episode | None](maxlen=REMEMBERED)  # None once revealed
        self._episode = _Episode()
        self._current: _UnderWay | None = None
        for demonstration in demonstrations:
            self._watch(demonstration)

    def act(self, state: Hashable, proposal: int | None = None) -> Move:
        """Choose the next move, or have the overseer choose it. If the overseer fails to answer, this raises.

        Args:
            state: As the overseer knows it.
            proposal: If given, the agent takes this action or none.

        Returns:
            The action, whose it was, and why.
        """
        if proposal is not None:
            proposal = self._checked(proposal, "The proposal")
        current = self._current
        if current is not None and self._goes_on(current, state, proposal):
            reason = "the manoeuvre goes on"
            spent = 0.0
        else:
            current = self._begin(state, self.overseer.forecast(state))
            reason, spent = self._choose(current, proposal)
        if current.plan is not None:
            _, action = current.plan[len(current.done)]
        else:
            if self._listener is not None:
                self._listener.hear(reason)
            action = self._checked(self.overseer.act(state), f"The overseer's action in state {state!r}")
        _record(current, state, action)
        return Move(action, current.plan is None, reason, spent)

    def end(self, state: Hashable, success: bool | None) -> None:
        """Close an episode.

        Args:
            state: The last.
            success: The overseer's claim, or None if the episode was abandoned with no outcome.
        """
        if success is not None:
            self._finish(1.0 if success else 0.0, failed=not success)
        self._episode.claimed = bool(success)
        self._past.append(self._episode)
        self._episode = _Episode()
        self._current = None
        self.episodes += 1

    def reveal(self, success: bool, episode: int = -1) -> None:
        """Take the true outcome of an episode.

        A false claim of success is unlearned. If there are clearly more of them than the overseer's forecasts allow,
        `wariness` rises, and multiplies every reported risk.

        Args:
            success: Whether it really succeeded.
            episode: Its number from 0, or by default the last.
        """
        back = episode if episode < 0 else episode - self.episodes
        past = self._past[back] if -len(self._past) <= back < 0 else None
        if past is None:
            raise InputError(
                f"Episode {episode} is not over, has been revealed already, or is more than {REMEMBERED:,} old."
            )
        self._past[back] = None
        self.expected_false_claims += min(past.exposure, 1)
        if past.claimed and not success:
            self.false_claims += 1
            for step in past.steps:
                self.knowledge.learn(step, -1)
        # gammainc(k, mean) is the probability that a Poisson count reaches k.
        surprising = self.false_claims and special.gammainc(self.false_claims, self.expected_false_claims) < SURPRISE
        if surprising or self.wariness > 1:
            self.wariness = max(self.false_claims / max(self.expected_false_claims, LEAST_RISK), 1.0)

    def _watch(self, demonstration: Demonstration) -> None:
        """Learn from an episode of the overseer's, as if every step had been delegated."""
        steps, success = demonstration
        for state, timeline, action in steps:
            current = self._current
            if current is None or len(current.done) == self.steps:
                current = self._begin(state, timeline)
            _record(current, state, self._checked(action, "A demonstration's action"))
        self._finish(1.0 if success else 0.0, failed=not success)
        self._episode = _Episode()

    def _goes_on(self, current: _UnderWay, state: Hashable, proposal: int | None) -> bool:
        """The agent's own manoeuvre stops wherever it leaves the path that the overseer took."""
        if current.plan is None:
            return 0 < len(current.done) < self.steps
        if len(current.done) == len(current.plan):
            return False
        expected, action = current.plan[len(current.done)]
        return expected == state and proposal in (None, action)

    def _begin(self, state: Hashable, timeline: object) -> _UnderWay:
        """Start a manoeuvre. The forecast before it is also the outcome of the last one."""
        if not isinstance(timeline, Timeline):
            raise InputError(
                f"The overseer's forecast in state {state!r} is {timeline!r}, not a Timeline, so the agent stops."
            )
        self._finish(timeline.chance)
        report = Report(timeline.chance, timeline.risk(self.steps))
        try:
            options, visible = self.knowledge.bounds(state, report)
        except TypeError as error:
            raise InputError(
                f"State {state!r} cannot be counted ({error}). Make it hashable, or give features=."
            ) from error
        self._current = _UnderWay(state, report, options, hidden_risk(report.risk, visible))
        return self._current

    def _choose(self, current: _UnderWay, proposal: int | None) -> tuple[str, float]:
        """Apply the rule, and set `current.plan` if the agent is to act. Gives the reason and the risk spent."""
        episode = self._episode
        if episode.suspect:
            return "an unexplained jump in the reports may be corruption", 0.0
        options = current.options
        if proposal is not None:
            options = [option for option in options if option.action[0][1] == proposal]
        risk = current.hidden if self.wariness == 1 else min((current.hidden + LEAST_RISK) * self.wariness, 1)
        budget = max(min(self.risk * self.steps / self.horizon, self.risk - episode.spent), 0)
        probabilities, factor, gain = decide(options, current.report.chance, risk, budget, self.bother)
        acting = sum(probabilities.values())
        spent = factor * risk
        episode.spent += spent
        episode.exposure += (factor + 1 - acting) * (current.hidden + LEAST_RISK)
        draw = self.random.random()
        for plan, probability in probabilities.items():
            draw -= probability
            if draw < 0:
                current.plan = plan
                reason = f"the overseer does this too, and acting is worth at least {gain:.2g} more than delegating"
                return reason, spent
        if acting:
            return f"the risk budget lets the agent act here only {acting:.0%} of the time", spent
        return _why_not_act(options, current.report, proposal), 0.0

    def _finish(self, after: float, *, failed: bool = False) -> None:
        """Learn from the manoeuvre under way, given the report after it. Nothing is learned after a suspect jump."""
        current = self._current
        self._current = None
        if current is None or not current.done or self._episode.suspect:
            return
        delegated = current.plan is None
        step = Observation(current.state, current.report, current.plan or current.done, delegated, after, failed)
        self.knowledge.learn(step, 1)
        self._episode.steps.append(step)
        if after > current.report.chance + JUMP and current.hidden:
            # Good news that is not known to be commoner than corruption may be corruption.
            known = _probability_of_news(current.options, step)
            self._episode.suspect = known <= current.hidden * self.wariness * CLEARLY

    def _checked(self, action: SupportsIndex, what: str) -> int:
        try:
            index = operator.index(action)
        except TypeError:
            index = None
        if index is None or not 0 <= index < self.n_actions:
            raise InputError(
                f"{what} is {action!r}, but must be a whole number from 0 to {self.n_actions - 1}. The agent stops."
            )
        return index


def _record(current: _UnderWay, state: Hashable, action: int) -> None:
    """Add a step to a manoeuvre. The first names no state, so that all the states of a tile can share it."""
    expected = state if current.done else None
    current.done += ((expected, action),)


def _why_not_act(options: list[Option], report: Report, proposal: int | None) -> str:
    if options:
        return "nothing known is surely better than delegating, at the reported risk (`bother` prices delegation)"
    if not report.chance:
        return "the overseer sees no way left to succeed"
    if proposal is None:
        return "too little is known of what the overseer does here"
    return "the overseer has hardly been seen to make the proposed move here"


def _probability_of_news(options: list[Option], step: Observation) -> float:
    """A lower bound on how often the overseer makes this manoeuvre, and then reports about as well or better."""
    return sum(
        option.share * probability
        for option in options
        if option.action == step.action
        for report, probability in option.outcomes
        if report > step.after - JUMP
    )
