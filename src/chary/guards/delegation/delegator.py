"""Act where the rule allows, hand the rest to the overseer, and learn from both."""

import operator
import random
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scipy import special

from chary.defaults import RISK
from chary.errors import InputError, number, whole_number
from chary.guards.delegation.knowledge import Counts, Knowledge, Manoeuvre, Observation, Report
from chary.guards.delegation.overseer import Listener, Overseer, Timeline
from chary.guards.delegation.rule import Option, decide, hidden_risk

JUMP = 0.25  # A rise in her report of more than this must be explained.
LEAST_RISK = 1e-5  # So that calibration can scale up a reported risk of 0
REMEMBERED = 10_000  # Episodes whose true outcome can still be revealed
Demonstration = tuple[Iterable[tuple[Hashable, Timeline, int]], bool]  # Steps of (state, forecast, action); success


class Move(NamedTuple):
    action: int
    delegated: bool
    reason: str
    risk: float  # Spent on this step: a bound on the chance that the agent's own choice corrupts her


@dataclass(slots=True)
class _Open:
    """The manoeuvre under way."""

    state: Hashable
    report: Report
    options: list[Option]
    hidden: float
    plan: Manoeuvre | None  # None while she acts
    done: Manoeuvre = ()


@dataclass(slots=True)
class _Episode:
    steps: list[Observation] = field(default_factory=list)
    spent: float = 0.0
    exposure: float = 0.0  # The chance of corruption on anyone's move, by her forecasts
    suspect: bool = False
    claimed: bool = False


class Delegator:
    """The agent's own moves corrupt her with probability at most `risk` in an episode of `horizon` steps.

    That holds if her forecasts are calibrated and the bounds on what is known hold. `knowledge` defaults to counts, by
    state or by tiles of `features(state)`. `demonstrations` are episodes of hers, each (steps, success) with steps of
    (state, timeline, action). A manoeuvre lasts `steps` steps. `bother` is the price of delegating a step, in chance of
    success.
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
        features: Callable[[Any], Any] | None = None,
        width: float = 1.0,
        demonstrations: Iterable[Demonstration] = (),
        steps: int = 1,
        bother: float = 0.0,
    ) -> None:
        if isinstance(overseer, type) or not isinstance(overseer, Overseer):
            raise InputError("An overseer is an object, not a class, with the methods act(state) and forecast(state).")
        if knowledge is not None and features is not None:
            raise InputError("Give knowledge or features, not both.")
        self.overseer, self.knowledge = overseer, knowledge or Counts(features, width)
        self.n_actions, self.horizon = whole_number("n_actions", n_actions, 1), whole_number("horizon", horizon, 1)
        self.risk, self.bother, self.steps = (
            number("risk", risk, 0, 1),
            number("bother", bother, 0, 1),
            whole_number("steps", steps, 1),
        )
        self._listener = overseer if isinstance(overseer, Listener) else None
        self.random = random.Random(whole_number("seed", seed))
        self.episodes, self.false_claims, self.expected_false_claims, self.wariness = 0, 0, 0.0, 1.0
        self._past = deque[_Episode | None](maxlen=REMEMBERED)
        self._open: _Open | None = None
        self._now = _Episode()
        for episode, success in demonstrations:
            for state, timeline, action in episode:
                if self._open is None or len(self._open.done) == self.steps:
                    self._begin(state, timeline)
                self._take(state, self._action(action, "A demonstration's action"))
            self._close(float(bool(success)), failed=not success)
            self._now = _Episode()

    def act(self, state: Hashable, proposal: int | None = None) -> Move:
        """The next move.

        With a `proposal`, the agent takes that action or none. If she fails to answer, this raises.
        """
        proposal = None if proposal is None else self._action(proposal, "The proposal")
        current, reason, spent = self._open, "the manoeuvre goes on", 0.0
        if current is None or not self._goes_on(current, state, proposal):
            current = self._begin(state, self.overseer.forecast(state))
            reason, spent = self._choose(current, proposal)
        if current.plan is not None:
            return Move(self._take(state, current.plan[len(current.done)][1]), False, reason, spent)
        if self._listener is not None:
            self._listener.hear(reason)
        return Move(
            self._take(state, self._action(self.overseer.act(state), f"The overseer's action in state {state!r}")),
            True,
            reason,
            spent,
        )

    def end(self, state: Hashable, success: bool | None) -> None:
        """The episode is over. `success` is her claim, or None if it was cut short with no outcome."""
        if success is not None:
            self._close(float(bool(success)), failed=not success)
        self._now.claimed = bool(success)
        self._past.append(self._now)
        self._open, self._now, self.episodes = None, _Episode(), self.episodes + 1

    def reveal(self, success: bool, episode: int = -1) -> None:
        """The true outcome of an episode: the last, or one by its number from 0.

        A false claim of success is unlearned. If there are clearly more of them than her forecasts allow, `wariness`
        rises, and multiplies every risk that she reports.
        """
        back = episode if episode < 0 else episode - self.episodes
        if not -len(self._past) <= back < 0 or (past := self._past[back]) is None:
            raise InputError(
                f"Episode {episode} has not ended, has been revealed already, or is more than {REMEMBERED:,} old."
            )
        self._past[back] = None
        self.expected_false_claims += min(past.exposure, 1)
        if past.claimed and not success:
            self.false_claims += 1
            for step in past.steps:
                self.knowledge.learn(step, -1)
        surprising = self.false_claims and special.gammainc(self.false_claims, self.expected_false_claims) < 0.01
        if surprising or self.wariness > 1:
            self.wariness = max(self.false_claims / max(self.expected_false_claims, LEAST_RISK), 1.0)

    def _goes_on(self, current: _Open, state: Hashable, proposal: int | None) -> bool:
        """The agent's own manoeuvre stops wherever it leaves the path that she took."""
        if current.plan is None:
            return 0 < len(current.done) < self.steps
        if len(current.done) == len(current.plan):
            return False
        expected, action = current.plan[len(current.done)]
        return expected == state and proposal in (None, action)

    def _begin(self, state: Hashable, timeline: Any) -> _Open:
        if not isinstance(timeline, Timeline):
            raise InputError(
                f"The overseer's forecast in state {state!r} is {timeline!r}, not a Timeline, so the agent stops."
            )
        self._close(timeline.chance)
        report = Report(timeline.chance, timeline.risk(self.steps))
        try:
            options, visible = self.knowledge.bounds(state, report)
        except TypeError as error:
            raise InputError(
                f"State {state!r} cannot be counted ({error}). Make it hashable, or give features=."
            ) from error
        self._open = _Open(state, report, options, hidden_risk(report.risk, visible), None)
        return self._open

    def _choose(self, current: _Open, proposal: int | None) -> tuple[str, float]:
        now = self._now
        if now.suspect:
            return "an unexplained jump in the reports may be corruption", 0.0
        options = (
            current.options
            if proposal is None
            else [option for option in current.options if option.action[0][1] == proposal]
        )
        risk = current.hidden if self.wariness == 1 else min((current.hidden + LEAST_RISK) * self.wariness, 1)
        decision = decide(
            options,
            current.report.chance,
            risk,
            max(min(self.risk * self.steps / self.horizon, self.risk - now.spent), 0),
            self.bother,
        )
        own, luck = sum(decision.chances.values()), self.random.random()
        now.spent += decision.factor * risk
        now.exposure += (decision.factor + 1 - own) * (current.hidden + LEAST_RISK)
        for plan, chance in decision.chances.items():
            if (luck := luck - chance) < 0:
                current.plan = plan
                return (
                    f"the overseer does this too, and acting is worth at least {decision.gain:.2g} more than "
                    "delegating",
                    decision.factor * risk,
                )
        if own:
            return f"the risk budget lets the agent act here only {own:.0%} of the time", decision.factor * risk
        if not options:
            return (
                "too little is known of what the overseer does here"
                if proposal is None
                else "the overseer has hardly been seen to make the proposed move here"
            ) if current.report.chance else "the overseer sees no chance left", 0.0
        return (
            "nothing known is surely better than the overseer's choice, at the reported risk (`bother` "
            "prices her time)",
            0.0,
        )

    def _take(self, state: Hashable, action: int) -> int:
        assert self._open
        self._open.done += ((state if self._open.done else None, action),)
        return action

    def _close(self, after: float, *, failed: bool = False) -> None:
        current, self._open = self._open, None
        if current is None or not current.done or self._now.suspect:
            return
        step = Observation(
            current.state,
            current.report,
            current.plan or current.done,
            current.plan is None,
            after,
            failed,
        )
        self.knowledge.learn(step, 1)
        self._now.steps.append(step)
        if after > current.report.chance + JUMP and current.hidden:
            # Good news that is not known to be commoner than corruption may be corruption. Learn nothing after it.
            alike = (
                option.share * share
                for option in current.options
                if option.action == step.action
                for report, share in option.outcomes
                if report > after - JUMP
            )
            self._now.suspect = sum(alike) <= current.hidden * self.wariness * (1 + 1e-9)

    def _action(self, action: Any, what: str) -> int:
        try:
            if 0 <= operator.index(action) < self.n_actions:
                return operator.index(action)
        except TypeError:
            pass
        raise InputError(
            f"{what} is {action!r}, but must be a whole number from 0 to {self.n_actions - 1}. The agent stops."
        )
