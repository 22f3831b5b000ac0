"""The common preference layout: one row for each pair, with `prompt`, `chosen` and `rejected`."""

import re
from collections.abc import Iterator

import numpy as np

from chary.errors import InputError
from chary.io.table import Table, as_text, fold

CHOSEN, REJECTED = SIDES = ("chosen", "rejected")
CHOSEN_IN_A_NAME = re.compile(r"[_ .-]?chosen[_ .-]?")


def is_preferences(data: Table) -> bool:
    """Whether a table has this layout. Columns of numbers under those names are only features."""
    if not data.find(CHOSEN) or not data.find(REJECTED) or data.find("candidate"):
        return False
    return data.find(CHOSEN) not in data.numeric_columns(())


def unpaired(data: Table) -> tuple[Table, Table]:
    """Candidates, two to a group, and the comparisons between them.

    Columns such as `score_chosen` and `score_rejected` become one column. Numbers that both sides share are dropped.
    """
    answers = _answers(data)
    candidates = {"group": data.lines.repeat(2), "candidate": np.tile(np.array(SIDES, object), len(data))}
    for name, cells in _other_columns(data):
        candidates.setdefault(name, cells)
    candidates["answer"] = answers
    comparisons = {
        "group": data.lines,
        "winner": np.full(len(data), CHOSEN, object),
        "loser": np.full(len(data), REJECTED, object),
    }
    return Table(data.name, candidates, data.lines.repeat(2)), Table(data.name, comparisons, data.lines)


def _answers(data: Table) -> np.ndarray:
    """The text of each candidate."""
    chosen = _contents(data.columns[data.require(CHOSEN)])
    rejected = _contents(data.columns[data.require(REJECTED)])
    blank = np.flatnonzero((chosen == "") & (rejected == ""))
    if len(blank):
        raise InputError(
            f"{data.place(blank[0])}: chosen and rejected are both blank. Fill them in, or remove the row."
        )
    return _interleaved(chosen, rejected)


def _other_columns(data: Table) -> Iterator[tuple[str, np.ndarray]]:
    """Yields a name and a cell for each candidate: from pairs of columns, and from text that both sides share."""
    numeric = set(data.numeric_columns(()))
    for name, cells in data.columns.items():
        folded = fold(name)
        twin = data.find(folded.replace(CHOSEN, REJECTED))
        if CHOSEN in folded and folded != CHOSEN and twin:
            joined_name = CHOSEN_IN_A_NAME.sub("_", folded).strip("_")
            if name in numeric:
                yield joined_name, _interleaved(data.numbers(name), data.numbers(twin))
            else:
                yield joined_name, _interleaved(cells, data.columns[twin])
        elif CHOSEN not in folded and REJECTED not in folded and name not in numeric:
            yield folded, _contents(cells).repeat(2)


def _interleaved(chosen: np.ndarray, rejected: np.ndarray) -> np.ndarray:
    return np.stack([chosen, rejected], axis=1).reshape(-1, *chosen.shape[1:])


def _contents(cells: np.ndarray) -> np.ndarray:
    return np.array([as_text(cell) for cell in cells], object)
