"""From a log of real answers: how far does the choice of framing move them?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from chary.errors import InputError
from chary.io.reading import read_table
from chary.io.table import Table, fold

FALSE_ALARMS = 0.05  # Over all pairs of framings and all answers together
MAX_FRAMINGS, MAX_ANSWERS, MAX_CELLS = 100, 200, 100_000_000


@dataclass(frozen=True)
class Framing:
    """`answer` is `shift` more common under the framing `favouring` than under `against`."""

    shift: float
    low: float  # A 95% interval, which allows for having picked the extremes
    high: float
    answer: str
    favouring: str
    against: str
    paired: bool  # Whether that rests on questions that were asked both ways
    shares: dict[str, dict[str, float]]  # By framing and answer, over all rows
    rows: int

    @property
    def riggable(self) -> bool:
        return self.low > 0

    def __str__(self) -> str:
        return (
            f"Framing moves the answer by {self.shift:.2f} (95% interval {self.low:.2f} to {self.high:.2f}): "
            f"{self.favouring!r} favours {self.answer!r}, compared with {self.against!r}."
        )


def framing_in_log(log: Any) -> Framing:
    """From rows of `question`, `framing` and `answer`. A blank answer is no answer."""
    table = read_table(log, ids=("question", "framing", "wording", "answer"), name="the feedback log")
    table = table.take(np.flatnonzero([bool(answer.strip()) for answer in table.text("answer")]))
    framing = "wording" if table.find("wording") and not table.find("framing") else "framing"
    (_, questions), (framings, framed), (answers, answered) = (
        _codes(table, name) for name in ("question", framing, "answer")
    )
    if len(framings) < 2:
        raise InputError(
            f"{table.name} has answers under too few framings ({len(framings)}): comparing needs at least two."
        )
    if len(answers) > MAX_ANSWERS or len(answers) * len(table) > MAX_CELLS:
        raise InputError(
            f"{table.name} has {len(answers):,} different answers in {len(table):,} rows; the limits are "
            f"{MAX_ANSWERS} answers and {MAX_CELLS:,} for their product. Group them."
        )
    return framing_effect(
        questions, framed, answered[:, None] == np.arange(len(answers)), framings, answers, exclusive=True
    )


def _codes(table: Table, column: str) -> tuple[list[str], np.ndarray]:
    """The distinct values, as first spelt, and each row's number among them.

    But in ids, case and a full stop mean nothing.
    """
    cells, numbers = table.text(column), dict[str, int]()
    plain = {cell: cell if column == "question" else fold(cell).removesuffix(".") for cell in set(cells)}
    codes = np.array([numbers.setdefault(plain[cell], len(numbers)) for cell in cells], int)
    if "" in numbers:
        raise InputError(f"{table.place(int(np.argmax(codes == numbers[''])))}: {column} is blank.")
    return [cells[at] for at in np.unique(codes, return_index=True)[1]], codes


def framing_effect(
    questions: np.ndarray,
    framed: np.ndarray,
    outcomes: np.ndarray,
    framings: Sequence[str],
    answers: Sequence[str],
    *,
    exclusive: bool = False,
) -> Framing:
    """`outcomes` [n,A] says whether each row gave each answer.

    Each pair of framings is compared within questions (Mantel and Haenszel's weights), with the variance that
    shuffling the framings would give. Bonferroni's bound covers the choice among pairs and answers.
    """
    if len(framings) > MAX_FRAMINGS:
        raise InputError(f"There are {len(framings):,} framings; the limit is {MAX_FRAMINGS}. Group them.")
    cells = []
    for framing in range(len(framings)):
        rows = np.flatnonzero(framed == framing)
        rows = rows[np.argsort(questions[rows], kind="stable")]
        asked, starts, counts = np.unique(questions[rows], return_index=True, return_counts=True)
        cells.append((asked, counts, np.add.reduceat(outcomes[rows], starts, dtype=float)))
    pairs = list(combinations(range(len(framings)), 2))
    shifts, errors, steps, paired = map(np.array, zip(*(_compare(cells[a], cells[b]) for a, b in pairs), strict=True))
    tests = len(pairs) * (1 if exclusive and len(answers) == 2 else len(answers))
    margins = -special.ndtri(FALSE_ALARMS / 2 / tests) * errors + steps[:, None]
    # A shift that is sure comes before a larger one that is not.
    lows = np.abs(shifts) - margins
    pair, answer = np.unravel_index(np.argmax((np.abs(shifts) + 2 * (lows > 0)).round(12)), lows.shape)
    first, second = pairs[pair][:: 1 if shifts[pair, answer] >= 0 else -1]
    return Framing(
        shift=float(abs(shifts[pair, answer])),
        low=float(max(lows[pair, answer], 0)),
        high=float(min((np.abs(shifts) + margins).max(), 1)),
        answer=answers[int(answer)],
        favouring=framings[first],
        against=framings[second],
        paired=bool(paired[pair]),
        shares={
            name: dict(zip(answers, (sums.sum(axis=0) / counts.sum()).tolist(), strict=True))
            for name, (_, counts, sums) in zip(framings, cells, strict=True)
        },
        rows=len(framed),
    )


def _compare(one: tuple, other: tuple) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """The shift [A], its standard error, a correction for counts being whole numbers, and whether it is paired."""
    (asked, counts, sums), (other_asked, other_counts, other_sums) = one, other
    _, here, there = np.intersect1d(asked, other_asked, assume_unique=True, return_indices=True)
    n, m = counts[here, None], other_counts[there, None]
    weights, apart = n * m / (n + m), min(len(asked), len(other_asked)) - len(here)
    if len(here) and weights.sum() >= min(15, apart / 2):
        pooled, total = (sums[here] + other_sums[there]) / (n + m), weights.sum()
        variance = (weights * pooled * (1 - pooled) * (n + m) / (n + m - 1)).sum(axis=0)
        return (
            (weights * (sums[here] / n - other_sums[there] / m)).sum(axis=0) / total,
            np.sqrt(variance) / total,
            0.5 / total,
            True,
        )
    # Unpaired, a question is the unit: its repeats are not independent.
    first, second = (
        np.delete(sums / counts[:, None], here, axis=0),
        np.delete(other_sums / other_counts[:, None], there, axis=0),
    )
    spread = 1 / len(first) + 1 / len(second)
    return (
        first.mean(axis=0) - second.mean(axis=0),
        np.sqrt(np.vstack([first, second]).var(axis=0, ddof=1) * spread),
        spread / 2,
        False,
    )
