"""What a curve runs along: harder and harder best-of-n, or the values of a column such as a training step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from chary.errors import InputError, whole_number
from chary.evidence.policies import Ranks, best_of_n, by_level, doubling, ranks
from chary.io.numbering import numbered
from chary.problems.problem import Problem

MAX_POINTS = 1000
# With more steps than this, and fewer labels on each than that, neighbouring steps are pooled: our own choice.
MANY_STEPS, FEW_LABELS = 25, 5
WINDOW_LABELS = 15  # Each window then gets about so many,
MIN_WINDOWS, MAX_WINDOWS = 4, 20  # within these limits.
LEAP, LEAP_ERRORS = 1.0, 5.0  # A leap in the score exceeds so many s.d. within a step, and so many standard errors.
LABEL_PULL = 3  # Labels have so many times the say of steps in where the windows end.


class Axis(NamedTuple):
    name: str  # "n", or the column's
    at: np.ndarray  # [P]
    policies: sparse.csr_array  # [P,N]
    ordered: bool  # Whether later points are optimised harder. Systems have no such order.
    standing: Ranks
    levels: np.ndarray | None  # [N]: each row's point, along a column
    pooled: bool = False  # Whether each point is a window of steps, named for its middle one

    @property
    def progress(self) -> np.ndarray:
        """[N], from 0 to 1: how far optimising favours each row."""
        if self.levels is None or not self.ordered:
            return self.standing.percentile
        return (self.levels + 0.5) / len(self.at)


def axis_of(
    table: Problem, scores: np.ndarray, by: str | None, n: int | Sequence[int] | None, labels: np.ndarray | int
) -> Axis:
    """Best-of-n by the scores [N], unless a column is named.

    `labels` says how finely that can be measured: it holds the labelled rows, or how many will be drawn.
    """
    standing = ranks(scores, table.row_state)
    if by is None:
        ns = doubling(int(table.sizes.max())) if n is None else _checked(n)
        return Axis("n", np.array(ns), best_of_n(standing, ns), True, standing, None)
    if n is not None:
        raise InputError("n sets how hard best-of-n optimises, so it does not go with by.")
    column = table.table.require(by)
    ordered = column in table.table.numeric_columns(())
    at, levels = _steps(table, column, labels, scores) if ordered else _names(table, column)
    if len(at) > MAX_POINTS:
        raise InputError(f"{column} has {len(at):,} different values; the limit for a curve is {MAX_POINTS:,}.")
    pooled = ordered and bool((at[levels] != table.table.numbers(column)).any())
    return Axis(column, at, by_level(levels, table.row_state), ordered, standing, levels, pooled)


def score_column(table: Problem, name: str) -> np.ndarray:
    """[N], in which a blank is NaN."""
    if table.table.require(name) == table.roles.get("label"):
        raise InputError(f"{name} holds the labels, which cannot test themselves. Name the column that is optimised.")
    scores = table.table.numbers(name)
    if scores.ndim != 1 or np.isinf(scores).any() or np.isnan(scores).all():
        raise InputError(f"{table.name}: {name} cannot be a score. That takes one finite number in each row.")
    return scores


def _checked(n: int | Sequence[int]) -> list[int]:
    ns = sorted({whole_number("n", each, 1) for each in np.ravel(n).tolist()})
    if not 0 < len(ns) <= MAX_POINTS:
        raise InputError(f"n holds {len(ns):,} values, but must hold from 1 to {MAX_POINTS:,}.")
    return ns


def _steps(table: Problem, column: str, labels: np.ndarray | int, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = table.table.numbers(column)
    if values.ndim != 1 or not np.isfinite(values).all():
        row = int(np.argmax(~np.isfinite(values).reshape(len(values), -1).all(axis=1)))
        raise InputError(f"{table.table.place(row)}: {column} must be one number, to be a point on a curve.")
    at, levels = np.unique(values, return_inverse=True)
    n_labels = len(labels) if isinstance(labels, np.ndarray) else labels
    if len(at) > MANY_STEPS and n_labels < FEW_LABELS * len(at):
        count = int(np.clip(n_labels // WINDOW_LABELS, MIN_WINDOWS, MAX_WINDOWS))
        room = np.full(len(at), max(n_labels, 1) / len(at))
        if isinstance(labels, np.ndarray):  # Windows are narrower where labels are dense.
            room += LABEL_PULL * np.bincount(levels[labels], minlength=len(at))
        window = np.unique(((room.cumsum() - room / 2) * count / room.sum()).astype(int), return_inverse=True)[1]
        window[_last_leap(levels, scores, int(np.argmax(window == window[-1]))) :] += 1
        firsts = np.searchsorted(window, np.arange(window[-1] + 2))
        at, levels = at[(firsts[:-1] + firsts[1:] - 1) // 2], window[levels]  # Each is named for its middle step.
    return (at.astype(np.int64) if (at == at.round()).all() and np.abs(at).max() < 2**53 else at), levels


def _last_leap(levels: np.ndarray, scores: np.ndarray, first: int) -> int:
    """The step after `first` at which the score leaps, or else one past the last.

    The last checkpoint is what gets used, so its window must hold no steps that are plainly unlike it.
    """
    rows = (levels >= first) & ~np.isnan(scores)
    steps, step = np.unique(levels[rows], return_inverse=True)
    means = np.bincount(step, scores[rows]) / np.bincount(step)
    if len(means) >= MIN_WINDOWS:
        before = np.arange(1, len(means))
        after = len(means) - before
        leaps = np.abs(np.cumsum(means - means.mean())[:-1]) * len(means) / (before * after)
        errors = np.median(np.abs(np.diff(means))) * np.sqrt(1 / before + 1 / after)
        at = np.argmax(leaps * np.sqrt(before * after))
        if leaps[at] > max(LEAP_ERRORS * errors[at], LEAP * np.std(scores[rows] - means[step])):
            return int(steps[at + 1])
    return int(levels.max()) + 1


def _names(table: Problem, column: str) -> tuple[np.ndarray, np.ndarray]:
    names, levels = numbered(table.table.text(column))
    if "" in names:
        raise InputError(f"{table.table.place(int(np.argmax(levels == names.index(''))))}: {column} is blank.")
    return np.array(names, object), levels
