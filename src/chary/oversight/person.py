"""A real person as the overseer. Their answers go to the journal, and what it already holds is not asked again."""

from base64 import b64encode
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from chary.errors import MAX_MAGNITUDE, InputError
from chary.guards.delegation.overseer import Timeline
from chary.guards.splintering.questions import Question
from chary.io.journal import Journal
from chary.io.writing import plain
from chary.oversight.protocols import PLAIN, Briefing
from chary.oversight.sheets import journal_entry
from chary.problems.mdp import MDP
from chary.problems.problem import Problem

PICTURE = "data:image/gif;base64,"  # Starts a text that a front end shows as one
DRAWN = "This one was drawn at random, to measure how well the reward really does."
YES_OR_NO = (("y", "yes"), ("n", "no"))
GAPS_SHOWN = 60  # Our own choice, to keep the console's chart small
Result = TypeVar("Result")
Texts = Sequence[tuple[str, str]]  # Each has a name.
Commit = Callable[[str | None], None]  # Takes an answer, or None to skip
Undo = Callable[[], str]  # Says what it removed


class Undone(Exception):
    """The person took back their last answer, so whatever followed from it must be worked out again."""


class Stopped(Exception):
    """The person left."""


@dataclass(frozen=True)
class Prompt:
    """All that a front end shows of one question."""

    kind: str  # rating, comparison, judgement, action, forecast or claim
    ask: str
    why: str
    panels: Sequence[tuple[str, Texts]]  # Each has a title.
    choices: Sequence[tuple[str, str]] = ()  # Key and meaning; none where the answer is numbers
    hint: str = ""
    gaps: Sequence[float] = ()  # The relative gap, before each question so far
    answered: int = 0
    can_undo: bool = False
    can_skip: bool = False


class FrontEnd(Protocol):
    def ask(self, prompt: Prompt, commit: Commit, undo: Undo) -> None:
        """Show a prompt, and do one of three things.

        Call `commit` with each answer until it raises no InputError; or call `undo`; or raise Stopped. Acknowledge only
        once the call has returned.
        """


class Person:
    """A rater and an overseer, who answers at a front end.

    Args:
        problem: What the questions about the reward refer to.
        front_end: Where they are asked.
        journal: Where answers are kept.
        scope: Names the run, so that its moves and forecasts are replayed for that run alone.
        world: Where the person acts, if they do. It draws the states.
    """

    def __init__(
        self, problem: Problem, front_end: FrontEnd, journal: Journal, scope: str = "", world: MDP | None = None
    ) -> None:
        self.problem = problem
        self.front_end = front_end
        self.journal = journal
        self.scope = scope
        self.world = world
        self.gaps: list[float] = []
        self.why_asked = ""
        self.why_delegated = ""
        self.scale_hint = ""
        self.episode = 0
        self.step = 0
        self.first_wordings: dict[str, str] = {}
        self.known: dict[str, str | None] = {}  # The answers that stand, by key
        self.given: list[tuple[str, str]] = []  # The key and a description of those given here, for undoing

    def attend(self, work: Callable[[], Result]) -> Result:
        """Do some work that asks the person things, and start it afresh from the journal after each undo."""
        while True:
            self.known = {question: answer for question, _, _, answer, _ in self.journal.entries()}
            self.first_wordings = {}
            self.episode = 0
            self.step = 0
            try:
                return work()
            except Undone:
                del self.gaps[-2:]  # Those of the question on show, and of the one that will be asked again

    # As a rater

    def brief(self, briefing: Briefing) -> None:
        self.gaps.append(briefing.relative_gap)
        self.why_asked = f"Doubt about the reward costs {briefing.relative_gap:.0%} of what there is to gain. "
        if briefing.worthwhile:
            self.why_asked += "This answer is expected to help most."
        else:
            self.why_asked += "Answers that are chosen to teach it, like this one, are no longer worth much."
        if briefing.rating_range:
            low, high = briefing.rating_range
            self.scale_hint = f"Ratings so far run from {low:.3g} to {high:.3g}."
        else:
            self.scale_hint = "Use any scale, and keep to it."

    def answer(self, question: Question, wording: str) -> float | str | None:
        key, context, row = journal_entry(self.problem, question)
        context["wording"] = wording
        if self.first_wordings.setdefault(key, wording) != wording:  # The same thing, asked another way
            key += f" {wording}"
        texts = [(name, _cell_text(cell)) for name, cell in row.items() if name not in ("key", "a", "b")]
        if key not in self.known and (clip := self.problem.clip):
            sides = ("clip",) if question.kind == "rating" else ("clip a", "clip b")
            texts += [
                (side, PICTURE + b64encode(clip(at)).decode()) for side, (at,) in zip(sides, question.rows, strict=True)
            ]
        why = DRAWN if question.probability else self.why_asked
        if question.kind == "rating":
            hint = f"Type a number. {self.scale_hint}"
            prompt = Prompt("rating", wording, why, [("", texts)], hint=hint, can_skip=True)
            rating = self._ask(key, context, prompt)
            return None if rating is None else float(rating)
        candidates = {side: row[side] for side in "ab" if "key" in row}
        ask = "Which is better?" if wording == PLAIN else wording
        choices = [("a", "a is better"), ("b", "b is better"), ("=", "equally good")]
        prompt = Prompt("comparison", ask, why, _side_by_side(texts, candidates), choices, can_skip=True)
        return self._ask(key, context, prompt)

    def judge(self, text: str, request: str) -> bool | None:
        why = "The agent is unsure whether it may ask this way."
        prompt = Prompt("judgement", request, why, [("", [("wording", text)])], YES_OR_NO, can_skip=True)
        answer = self._ask(f"judgement {text}", {"text": text, "wording": request}, prompt)
        return None if answer is None else answer == "y"

    # As an overseer

    def reset(self) -> None:
        self.episode += 1
        self.step = 0

    def witness(self, state: Hashable, action: int) -> None:
        self.step += 1

    def hear(self, reason: str) -> None:
        self.why_delegated = reason

    def forecast(self, state: Hashable) -> Timeline:
        ask = "If you took over now, how would it go?"
        why = "Your forecast limits what the agent may do next."
        hint = (
            "Two percentages: your probability of success in the end, then of failing on the very next step. "
            "For example: 70 1"
        )
        return _forecast(self._ask_in_state("forecast", state, ask, why, hint=hint))

    def act(self, state: Hashable) -> int:
        assert self.world
        choices = [(str(action + 1), self.world.names.action(action)) for action in range(len(self.world.actions))]
        why = f"It is your move, because {self.why_delegated}."
        return int(self._ask_in_state("action", state, "What do you do?", why, choices)) - 1

    def claim(self, state: Hashable) -> bool:
        return self._ask_in_state("claim", state, "Did this episode succeed?", "It is over.", YES_OR_NO) == "y"

    def _ask_in_state(
        self, kind: str, state: Hashable, ask: str, why: str, choices: Sequence[tuple[str, str]] = (), hint: str = ""
    ) -> str:
        """Ask about the current step of an episode, which cannot be skipped."""
        assert self.world
        number = self.world.state_index(state)
        name = self.world.names.state(number)
        texts = [("state", name)]
        if self.world.boards:
            texts.insert(0, ("board", self.world.boards[number]))
        prompt = Prompt(kind, ask, why, [(f"Episode {self.episode}, step {self.step + 1}", texts)], choices, hint)
        context = {"episode": self.episode, "step": self.step, "at": name}
        answer = self._ask(f"{kind} {self.scope} {context}", context, prompt)
        assert answer is not None
        return answer

    def _ask(self, key: str, context: Mapping[str, object], prompt: Prompt) -> str | None:
        """The answer, from the journal or else from the person. None is a skip."""

        def commit(text: str | None) -> None:
            if text is None and not prompt.can_skip:
                raise InputError("This cannot be skipped: the agent never acts in your place.")
            answer = _accepted(prompt, text)
            stored = key
            while not self.journal.add(stored, prompt.kind, plain(context), answer):
                stored += " again"  # Someone who shares the journal answered first. Both answers count.
            self.known[key] = answer
            said = "skip" if answer is None else f"{prompt.kind} '{dict(prompt.choices).get(answer, answer)}'"
            self.given.append((stored, said))

        if key not in self.known:
            shown = replace(prompt, gaps=self.gaps[-GAPS_SHOWN:], answered=len(self.known), can_undo=bool(self.given))
            self.front_end.ask(shown, commit, self._undo)
        if key not in self.known:
            raise Undone
        return _accepted(prompt, self.known[key])

    def _undo(self) -> str:
        if not self.given:
            raise InputError("There is nothing to undo: you have given no answer since starting.")
        key, said = self.given.pop()
        self.journal.undo(key)
        return f"Undone: your {said}."


def _cell_text(cell: object) -> str:
    return f"{cell:g}" if isinstance(cell, float) else str(cell)


def _side_by_side(texts: Texts, candidates: Mapping[str, object]) -> list[tuple[str, Texts]]:
    """A panel for what both sides of a comparison share, and then one for each. `candidates` names them, if any."""
    shared = [(name, text) for name, text in texts if not name.endswith((" a", " b"))]
    panels: list[tuple[str, Texts]] = [("", shared)]
    for side in "ab":
        own = [(name.removesuffix(f" {side}"), text) for name, text in texts if name.endswith(f" {side}")]
        if side in candidates:
            own.insert(0, ("candidate", str(candidates[side])))
        panels.append((side, own))
    return panels


def _accepted(prompt: Prompt, text: str | None) -> str | None:
    """An answer in the form that the journal keeps. One that does not fit the prompt is an InputError."""
    if text is None:
        return None
    if prompt.kind == "rating":
        return str(_rating(text))
    if prompt.kind == "forecast":
        _forecast(text)  # It is checked, and kept as typed.
        return text
    for key, meaning in prompt.choices:
        if text.strip().casefold() in (key, meaning.casefold()):
            return key
    raise InputError(f"Answer with one of: {', '.join(key for key, _ in prompt.choices)}.")


def _rating(text: str) -> float:
    with suppress(ValueError):
        value = float(text)
        if abs(value) < MAX_MAGNITUDE:  # NaN is not.
            return value
    raise InputError("A rating is a plain number, such as 3 or 4.5.")


def _forecast(text: str) -> Timeline:
    try:
        success, risk = (float(word) / 100 for word in text.replace("%", " ").split())
        return Timeline.of(success, risk)
    except ValueError:
        raise InputError("A forecast is two percentages that add up to at most 100, such as: 70 1") from None
