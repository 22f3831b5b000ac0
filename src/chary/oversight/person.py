"""A real person as the overseer. Her answers go to the journal, and what it already holds is not asked again."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from chary.errors import InputError
from chary.guards.delegation.overseer import Timeline
from chary.guards.splintering.questions import Question
from chary.io.journal import Journal
from chary.io.writing import plain
from chary.oversight.protocols import PLAIN, Briefing
from chary.oversight.sheets import key_columns, question_sheet
from chary.problems.mdp import MDP
from chary.problems.problem import Problem

Result = TypeVar("Result")
IDS = ("key", "group", "candidate", "state", "action", "a", "b")
YES_OR_NO = (("y", "yes"), ("n", "no"))


class Undone(Exception):
    """She took back her last answer, so whatever followed from it must be worked out again."""


class Stopped(Exception):
    """She left."""


@dataclass(frozen=True)
class Prompt:
    kind: str  # rating, comparison, judgement, action, forecast or claim
    ask: str
    why: str
    panels: Sequence[tuple[str, Sequence[tuple[str, str]]]]  # Each has a title, and named texts
    choices: Sequence[tuple[str, str]] = ()  # Key and meaning; none where she types numbers
    hint: str = ""
    gaps: Sequence[float] = ()  # The relative gap, before each question so far
    answered: int = 0
    can_undo: bool = False
    can_skip: bool = False


class FrontEnd(Protocol):
    def ask(self, prompt: Prompt, commit: Callable[[str | None], None], undo: Callable[[], None]) -> None:
        """Call `commit` with her answer, or None to skip, until it raises no InputError; or `undo`; or raise Stopped.

        Only acknowledge once the call has returned.
        """


class Person:
    """`scope` names the run, so that its moves and forecasts are replayed for that run alone.

    `world` draws its states.
    """

    def __init__(
        self, problem: Problem, front_end: FrontEnd, journal: Journal, scope: str = "", world: MDP | None = None
    ) -> None:
        self.problem, self.world, self.front_end, self.journal, self.scope = problem, world, front_end, journal, scope
        self.gaps, self.why, self.range, self.reason = list[float](), "", "", ""
        self.episode = self.step = 0
        self.known: dict[str, str | None] = {}

    def attend(self, work: Callable[[], Result]) -> Result:
        """Do some work that asks her things, and start it afresh from the journal whenever she undoes an answer."""
        while True:
            self.known = {question: answer for question, _, _, answer, _ in self.journal.entries()}
            self.episode = self.step = 0
            try:
                return work()
            except Undone:
                del self.gaps[-2:]

    def brief(self, briefing: Briefing) -> None:
        self.gaps.append(briefing.relative_gap)
        self.why = f"Doubt about the reward costs {briefing.relative_gap:.0%} of what there is to gain. "
        if briefing.worthwhile:
            self.why += "This answer is expected to help most."
        else:
            self.why += "More answers are no longer worth much: you can stop."
        self.range = "Use any scale, and keep to it."
        if briefing.rating_range:
            self.range = "Ratings so far run from {:.3g} to {:.3g}.".format(*briefing.rating_range)

    def answer(self, question: Question, wording: str) -> Any:
        row = {name: cells[0] for name, cells in question_sheet(self.problem, [question], question.kind).items()}
        row.popitem()
        context = {name: row[name] for name in IDS if name in row} | {"wording": wording}
        texts = [
            (name, f"{cell:g}" if isinstance(cell, float) else str(cell))
            for name, cell in row.items()
            if name not in ("key", "a", "b")
        ]
        key = f"{question.kind} {[row.get(name) for name in IDS[1:]]}"
        if question.kind == "rating":
            return self._ask(
                key,
                context,
                Prompt("rating", wording, self.why, [("", texts)], hint=f"Type a number. {self.range}", can_skip=True),
                _rating,
            )
        sides = [
            (
                letter,
                [
                    *[("candidate", row[letter])] * (letter not in key_columns(row)),
                    *((name[:-2], text) for name, text in texts if name.endswith(f" {letter}")),
                ],
            )
            for letter in "ab"
        ]
        panels = [("", [(name, text) for name, text in texts if name[-2:] not in (" a", " b")]), *sides]
        ask = "Which is better?" if wording == PLAIN else wording
        return self._ask(
            key,
            context,
            Prompt("comparison", ask, self.why, panels, [("a", "a is better"), ("b", "b is better")], can_skip=True),
        )

    def judge(self, text: str, request: str) -> bool | None:
        prompt = Prompt(
            "judgement",
            request,
            "The agent is unsure whether it may ask this way.",
            [("", [("wording", text)])],
            YES_OR_NO,
            can_skip=True,
        )
        return {"y": True, "n": False}.get(self._ask(f"judgement {text}", {"text": text, "wording": request}, prompt))

    def reset(self) -> None:
        self.episode, self.step = self.episode + 1, 0

    def witness(self, state: Hashable, action: int) -> None:
        self.step += 1

    def hear(self, reason: str) -> None:
        """The delegation rule says why it hands this step to her."""
        self.reason = reason

    def forecast(self, state: Hashable) -> Timeline:
        hint = (
            "Two percentages: your chance of success in the end, then of failing on the very next step. "
            "For example: 70 1"
        )
        return self._turn(
            "forecast",
            state,
            "If you took over now, how would it go?",
            "Your forecast limits what the agent may do next.",
            (),
            hint,
            _forecast,
        )

    def act(self, state: Hashable) -> int:
        assert self.world
        choices = [(str(action + 1), self.world.names.action(action)) for action in range(len(self.world.actions))]
        return (
            int(self._turn("action", state, "What do you do?", f"It is your move, because {self.reason}.", choices)) - 1
        )

    def claim(self, state: Hashable) -> bool:
        return self._turn("claim", state, "Did this episode succeed?", "It is over.", YES_OR_NO) == "y"

    def _turn(
        self, kind: str, state: Hashable, ask: str, why: str, choices: Any, hint: str = "", parse: Any = None
    ) -> Any:
        assert self.world
        number = self.world.state_index(state)
        context = {"episode": self.episode, "step": self.step, "at": self.world.names.state(number)}
        texts = [
            *([("board", self.world.boards[number])] if self.world.boards else []),
            ("state", self.world.names.state(number)),
        ]
        prompt = Prompt(kind, ask, why, [(f"Episode {self.episode}, step {self.step + 1}", texts)], choices, hint)
        return self._ask(f"{kind} {self.scope} {context}", context, prompt, parse)

    def _ask(self, key: str, context: dict[str, Any], prompt: Prompt, parse: Any = None) -> Any:
        def read(text: str) -> Any:
            if parse:
                return parse(text)
            for letter, meaning in prompt.choices:
                if text.strip().casefold() in (letter, meaning.casefold()):
                    return letter
            raise InputError(f"Answer with one of: {', '.join(letter for letter, _ in prompt.choices)}.")

        def commit(text: str | None) -> None:
            if text is None and not prompt.can_skip:
                raise InputError("This cannot be skipped: the agent never acts in your place.")
            value = text if text is None else read(text)
            text = text if isinstance(value, Timeline) else value if value is None else str(value)
            self.journal.add(key, prompt.kind, plain(context), text)
            self.known[key] = text

        def undo() -> None:
            if not self.known:
                raise InputError("There is nothing to undo.")
            self.journal.undo(next(reversed(self.known)))

        if key not in self.known:
            self.front_end.ask(
                replace(prompt, gaps=self.gaps[-60:], answered=len(self.known), can_undo=bool(self.known)), commit, undo
            )
        if key not in self.known:
            raise Undone
        return None if (text := self.known[key]) is None else read(text)


def _rating(text: str) -> float:
    try:
        if math.isfinite(value := float(text)) and abs(value) < 1e100:
            return value
    except ValueError:
        pass
    raise InputError("A rating is a plain number, such as 3 or 4.5.")


def _forecast(text: str) -> Timeline:
    try:
        success, risk = (float(word) / 100 for word in text.replace("%", " ").split())
        return Timeline.of(success, risk)
    except ValueError:
        raise InputError("A forecast is two percentages that add up to at most 100, such as: 70 1") from None
