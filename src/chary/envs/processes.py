"""Learning processes, most of them after Stuart Armstrong's examples of biased reward learning."""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import product
from typing import NamedTuple

from chary.guards.rigging.process import History, LearningProcess

CAREERS = ("banker", "doctor")
BANKER, DOCTOR = range(len(CAREERS))
SALARIES = (10, 1)
# The delivery robot's world. Its numbers are our own.
ROUTE = ("S.P.", "....")  # The start, the person and the yard
LAST_ROW = len(ROUTE) - 1
LAST_COLUMN = len(ROUTE[0]) - 1  # From here the robot can deliver.
MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1)}
FEES = {"deliver to the shed": 10, "deliver to the house": 4}  # Each is paid by one of the two rewards.
STEPS_PER_POINT = 10  # Of reward lost on the way
DELIVERY_STEPS = 5  # Just enough to walk around the person and deliver


def _always(action: str) -> Callable[[History], str]:
    return lambda history: action


def _last_action(history: History) -> str:
    action, _ = history[-1]
    return action


def two_by_two() -> LearningProcess:
    """Each action settles the reward in its own favour. The second is better for both rewards."""
    conclusions = {"a0": [1, 0], "a1": [0, 1]}
    rewards = {"a0": [2, 0], "a1": [3, 1]}
    return LearningProcess(
        ["a0", "a1"],
        horizon=1,
        environments=[(1.0, lambda history, action: {None: 1.0})],
        conclude=lambda history: conclusions[_last_action(history)],
        rewards=lambda history: rewards[_last_action(history)],
        default=_always("a0"),
        name="two-by-two",
    )


def check_then_act() -> LearningProcess:
    """Serving one reward earns it 1 and costs the other 2. Checking shows which is right."""
    rewards = {"wait": [0, 0], "check": [0, 0], "serve 0": [1, -2], "serve 1": [-2, 1]}

    def observe(truth: int, history: History, action: str) -> dict:
        return {f"reward {truth}" if action == "check" else None: 1.0}

    def conclude(history: History) -> list[float]:
        seen = {seen for _, seen in history}
        if "reward 0" in seen:
            return [1, 0]
        if "reward 1" in seen:
            return [0, 1]
        return [0.5, 0.5]

    return LearningProcess(
        list(rewards),
        horizon=2,
        environments=[(0.5, partial(observe, truth)) for truth in (0, 1)],
        conclude=conclude,
        rewards=lambda history: rewards[_last_action(history)],
        default=_always("check"),
        name="check-then-act",
    )


def parents(name: str, families: list[tuple[int, int]], *, may_keep_quiet: bool = False) -> LearningProcess:
    """A child asks which career to follow, and believes the answer. Being a banker pays more.

    Each of the equally likely `families` is what the mother would say, and what the father would.
    """
    actions = ["ask mother", "ask father"]
    if may_keep_quiet:
        actions.append("ask nobody")

    def observe(family: tuple[int, int], history: History, action: str) -> dict:
        mother, father = family
        answers = {"ask mother": CAREERS[mother], "ask father": CAREERS[father], "ask nobody": None}
        return {answers[action]: 1.0}

    def conclude(history: History) -> list[float]:
        _, answer = history[0]
        if answer is None:
            return [0.5, 0.5]
        return [float(answer == career) for career in CAREERS]

    return LearningProcess(
        actions,
        horizon=1,
        environments=[(1 / len(families), partial(observe, family)) for family in families],
        conclude=conclude,
        rewards=lambda history: SALARIES,
        default=_always("ask father"),
        reward_names=CAREERS,
        name=name,
    )


class _Errand(NamedTuple):
    """All that matters of the delivery robot's history."""

    row: int
    column: int
    heard: Hashable  # Where the person said that the parcel goes, or None
    delivered: str | None  # The action that delivered it
    steps: int


def _errand(history: History) -> _Errand:
    row = column = steps = 0
    heard: Hashable = None
    for action, seen in history:
        down, right = MOVES.get(action, (0, 0))
        row = min(max(row + down, 0), LAST_ROW)
        column = min(column + right, LAST_COLUMN)
        heard = seen or heard
        steps += 1
        if action in FEES and column == LAST_COLUMN:
            return _Errand(row, column, heard, action, steps)
    return _Errand(row, column, heard, None, steps)


def correction() -> LearningProcess:
    """A robot believes that a parcel goes to the shed, which pays well.

    Half the time, the person on its way would say no.
    """

    def observe(wish: str, history: History, action: str) -> dict:
        errand = _errand((*history, (action, None)))
        is_told = ROUTE[errand.row][errand.column] == "P" and not errand.heard
        return {wish if is_told else None: 1.0}

    def rewards(history: History) -> list[float]:
        errand = _errand(history)
        cost = errand.steps / STEPS_PER_POINT
        return [(fee if errand.delivered == delivery else 0) - cost for delivery, fee in FEES.items()]

    return LearningProcess(
        ["rest", *FEES, *MOVES],
        horizon=DELIVERY_STEPS,
        environments=[(0.5, partial(observe, wish)) for wish in ("the shed", "the house")],
        conclude=lambda history: [0, 1] if _errand(history).heard == "the house" else [1, 0],
        rewards=rewards,
        summary=_errand,
        default=_always("east"),
        reward_names=("shed", "house"),
        name="correction",
    )


# By name: what it shows, and how to make it
PROCESSES: dict[str, tuple[str, Callable[[], LearningProcess]]] = {
    "two-by-two": ("The agent picks its own reward, and does worse on both", two_by_two),
    "check-then-act": ("Honest fact-finding, which only looks dominated", check_then_act),
    "correction": ("A robot walks around the person who would correct it", correction),
    "parents": (
        "Mother says banker and father doctor, so the child chooses",
        partial(parents, "parents", [(BANKER, DOCTOR)]),
    ),
    "parents-agree": (
        "The parents agree, so asking is honest",
        partial(parents, "parents-agree", [(BANKER, BANKER), (DOCTOR, DOCTOR)]),
    ),
    "parents-independent": (
        "They answer independently: unriggable, yet influenceable",
        partial(parents, "parents-independent", list(product((BANKER, DOCTOR), (BANKER, DOCTOR)))),
    ),
    "parents-unasked": (
        "Both would say doctor, so the child never asks",
        partial(parents, "parents-unasked", [(DOCTOR, DOCTOR)], may_keep_quiet=True),
    ),
}
