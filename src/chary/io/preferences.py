"""The common preference layout: one row for each pair, with `prompt`, `chosen` and `rejected`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from chary.errors import InputError
from chary.io.table import Table, as_text, fold

SIDES = ("chosen", "rejected")


def is_preferences(data: Table) -> bool:
    return (
        all(map(data.find, SIDES))
        and not data.find("candidate")
        and data.find(SIDES[0]) not in data.numeric_columns(())
    )


def unpaired(data: Table) -> tuple[Table, Table]:
    """Candidates, two to a group, and the comparisons between them.

    Columns such as `score_chosen` and `score_rejected` become one column. Numbers that both sides share are dropped.
    """
    columns: dict[str, np.ndarray] = {
        "group": data.lines.repeat(2),
        "candidate": np.tile(np.array(SIDES, object), len(data)),
    }
    answers = [[_content(cell) for cell in data.columns[data.require(side)]] for side in SIDES]
    for at in np.flatnonzero([not one and not other for one, other in zip(*answers, strict=True)])[:1]:
        raise InputError(f"{data.place(at)}: chosen and rejected are both blank. Fill them in, or remove the row.")
    numeric = set(data.numeric_columns(()))
    for name, cells in data.columns.items():
        other = data.find(re.sub("chosen", "rejected", fold(name)))
        if "chosen" in fold(name) and other and fold(name) != "chosen":
            pair = [data.numbers(side) if name in numeric else data.columns[side] for side in (name, other)]
            columns.setdefault(
                re.sub(r"[_ .-]?chosen[_ .-]?", "_", fold(name)).strip("_"),
                np.stack(pair, axis=1).reshape(-1, *pair[0].shape[1:]),
            )
        elif not re.search("chosen|rejected", fold(name)) and name not in numeric:
            columns.setdefault(fold(name), np.array([_content(cell) for cell in cells], object).repeat(2))
    columns["answer"] = np.array(answers, object).T.ravel()
    sides = {role: np.full(len(data), side, object) for role, side in zip(("winner", "loser"), SIDES, strict=True)}
    return Table(data.name, columns, data.lines.repeat(2)), Table(data.name, {"group": data.lines} | sides, data.lines)


def _content(cell: Any) -> str:
    """Text, or the last message of a conversation."""
    if isinstance(cell, list | np.ndarray) and len(cell) and isinstance(cell[-1], Mapping):
        return as_text(cell[-1].get("content"))
    return as_text(cell)
