"""Tables of ratings, comparisons and labelled situations, tied to a problem's rows."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from chary.errors import InputError, listing
from chary.files.reading import read_table
from chary.files.table import Table, fold
from chary.model.labels import Labels
from chary.model.problem import Problem
from chary.model.terms import Source

KEYS = ("group", "candidate", "state", "action", "winner", "loser", "a", "b", "better", "key", "wording")


@dataclass
class _Gathered:
    """Items are rows of the problem, or past those, bare situations."""

    problem: Problem
    situations: list[np.ndarray] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    labels: list[tuple[int, float, float, list[tuple[int, float]], str]] = field(default_factory=list)


def read_labels(problem: Problem, labels: Any = None) -> Labels:
    """One table of labels, or a list of them from oldest to newest. The problem's own labels come first."""
    gathered = _Gathered(problem)
    for round_, table in enumerate(label_tables(problem, problem.labels) + label_tables(problem, labels), 1):
        _read(gathered, table, round_)
    if problem.table and problem.table.find(problem.keys["label"]):
        values, seen = (
            _ratings(problem.table, problem.keys["label"]),
            {(value, *parts) for _, value, _, parts, _ in gathered.labels},
        )
        own = [(0, values[row], 1.0, [(int(row), 1.0)], "") for row in np.flatnonzero(~np.isnan(values))]
        gathered.labels += [label for label in own if (label[1], *label[3]) not in seen]  # A copy is no second opinion.
    return _freeze(gathered)


def label_tables(problem: Problem, labels: Any) -> list[Table]:
    ids = [*KEYS, *(problem.keys.get(key) for key in ("group", "candidate", "text"))]
    expected = [problem.keys.get("label", "label"), "label", *problem.feature_names]
    return [read_table(source, ids, expected, "the labels") for source in tables_in(labels)]


def is_unanswered(problem: Problem, table: Table) -> bool:
    """Whether it asks questions, but nobody has filled it in."""
    names = [name for name in (problem.keys.get("label"), "label", "better", "winner") if name and table.find(name)]
    return bool(names and len(table)) and not any(any(table.text(name)) for name in names)


def key_of(problem: Problem, rows: list[int]) -> str:
    """A token for some rows that no spreadsheet will reformat, as it may an id such as 007. It checks itself."""
    check = zlib.crc32(repr([problem.row_id(row) for row in rows]).encode(errors="replace"))
    return f"k{'.'.join(map(str, rows))}x{check:08x}"


def _keyed_rows(problem: Problem, key: str) -> list[int] | None:
    match = re.fullmatch(r"k(\d{1,10}(?:\.\d{1,10})*)x[0-9a-f]{8}", key)
    rows = [int(part) for part in match[1].split(".")] if match else []
    return rows if rows and max(rows) < problem.n_rows and key_of(problem, rows) == key else None


def tables_in(source: Any) -> list[Any]:
    """None, one table, or a list of tables, as a list. A list of records is one table."""
    several = isinstance(source, list | tuple) and not (source and all(map(_is_record, source)))
    return list(source) if several else [] if source is None else [source]


def _is_record(item: Any) -> bool:
    return isinstance(item, Mapping) and any(np.isscalar(cell) or cell is None for cell in item.values())


def _read(gathered: _Gathered, table: Table, round_: int) -> None:
    problem = gathered.problem
    if not table.columns:
        return

    def column(*names: str | None) -> str | None:
        return next(filter(None, map(table.find, names)), None)

    def cells(*names: str | None) -> list[str]:
        return table.text(found) if (found := column(*names)) else [""] * len(table)

    label, candidate = (
        column(problem.keys.get("label"), "label"),
        column(problem.keys.get("candidate"), "candidate", "action"),
    )
    compares = bool(column("winner") and column("loser")), bool(column("a") and column("b") and column("better"))
    if not label and not any(compares):
        raise InputError(
            f"{table.name} has no column {problem.keys.get('label', 'label')!r}, and no 'winner' and 'loser'. "
            f"Its columns are: {listing(table.columns)}. Name the one with ratings with --label (label=)."
        )
    groups, keys, names = cells(problem.keys.get("group"), "group", "state"), cells("key"), cells(candidate)
    pairs, wordings = _pairs(table, compares), [text.removeprefix("'") for text in cells("wording")]
    values = _ratings(table, label) if label else np.full(len(table), np.nan)
    # Where the table lists every feature, one named `weight` or `round` is that feature.
    taken = (
        set(map(fold, problem.feature_names))
        if all(map(table.find, problem.feature_names)) and not any(compares)
        else set()
    )
    weights = np.ones(len(table)) if "weight" in taken else _weights(table)
    # Later files are newer. Within a file, a `round` column may say which labels are.
    own = (
        np.nan_to_num(_ratings(table, "round"))
        if table.find("round") and "round" not in taken
        else np.zeros(len(table))
    )
    rounds, described = (round_ * 2**32 + np.unique(own, return_inverse=True)[1]).tolist(), None
    for at in np.flatnonzero(weights > 0).tolist():
        keyed, place = _keyed_rows(problem, keys[at]), table.place(at)
        if pairs[at]:
            winner, loser, flipped = pairs[at]
            if keyed and len(keyed) == 2 and compares[1]:
                sides = [[row] for row in (keyed[::-1] if flipped else keyed)]
            else:
                sides = [_side(problem, groups[at], name, place) for name in (winner, loser)]
            if sides[0] == sides[1]:
                raise InputError(f"{place}: {winner!r} is compared with itself.")
            steps = [
                (row, sign * problem.discount**step)
                for sign, side in zip((1, -1), sides, strict=True)
                for step, row in enumerate(side)
            ]
            gathered.labels.append((rounds[at], np.nan, weights[at], steps, wordings[at]))
        if np.isnan(values[at]):
            continue
        if keyed:
            item = keyed[0]
        elif names[at] and (groups[at] or problem.is_table):
            item = _row(problem, groups[at], names[at], place)
        elif groups[at] and problem.per_state and not problem.is_table:
            item = _row(problem, groups[at], problem.action_name(0), place)
        elif candidate and problem.is_table:
            raise InputError(f"{place}: {candidate} is blank, so the label belongs to nothing.")
        else:
            described = described or _situations(problem, table)
            item = problem.n_rows + len(gathered.situations)
            gathered.situations.append(described[0][at])
            gathered.texts.append(described[1][at])
        gathered.labels.append((rounds[at], values[at], weights[at], [(item, 1.0)], wordings[at]))


def _ratings(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    if values.ndim != 1:
        raise InputError(f"{table.name}: {column} must hold one number in each row, not a list.")
    for at in np.flatnonzero(np.abs(values) > 1e100)[:1]:
        raise InputError(f"{table.place(at)}: {column} is {values[at]}. Give a finite number, or leave it blank.")
    return values


def _weights(table: Table) -> np.ndarray:
    weights = np.nan_to_num(_ratings(table, "weight"), nan=1.0) if table.find("weight") else np.ones(len(table))
    for at in np.flatnonzero((weights < 0) | (weights > 1e6))[:1]:
        raise InputError(f"{table.place(at)}: weight is {weights[at]:g}, but must be from 0 to a million.")
    return weights


def _pairs(table: Table, layouts: tuple[bool, bool]) -> list[Any]:
    """For each row, None or (winner, loser, whether the winner is b)."""
    pairs: list[Any] = [None] * len(table)
    for at, (winner, loser) in enumerate(
        zip(table.text("winner"), table.text("loser"), strict=True) if layouts[0] else ()
    ):
        if bool(winner) != bool(loser):
            raise InputError(f"{table.place(at)}: a comparison needs both a winner and a loser.")
        pairs[at] = (winner, loser, False) if winner else None
    for at, (a, b, better) in enumerate(zip(*map(table.text, ("a", "b", "better")), strict=True) if layouts[1] else ()):
        if fold(better) not in ("a", "b", ""):
            raise InputError(f"{table.place(at)}: better is {better!r}. Write a or b, or leave it blank to skip.")
        pairs[at] = {"a": (a, b, False), "b": (b, a, True)}.get(fold(better), pairs[at])
    return pairs


def _side(problem: Problem, group: str, name: str, place: str) -> list[int]:
    """One side of a comparison: a candidate, an action, or in a world the key of a trajectory."""
    return (not problem.is_table and _keyed_rows(problem, name)) or [_row(problem, group, name, place)]


def _row(problem: Problem, group: str, name: str, place: str) -> int:
    if problem.is_table and "group" not in problem.keys:
        group = problem.state_name(0)
    for ids in ((group, name), (group.strip(), name.strip()), (group.removeprefix("'"), name.removeprefix("'"))):
        if (row := problem.find_row(*ids)) is not None:
            return row
    if not problem.is_table and (state := problem.find_state(group)) is not None and problem.terminal[state]:
        raise InputError(
            f"{place}: state {group} is terminal, and rewards are earned on acting. Label the step into it."
        )
    if not group:
        raise InputError(f"{place} names no {problem.keys.get('group', 'state')}, so {name!r} could be any of several.")
    what = f"candidate {name!r} in group" if problem.is_table else f"action {name!r} in state"
    raise InputError(f"{place}: {problem.name} has no {what} {group!r}. Ids must match as typed.")


def _situations(problem: Problem, table: Table) -> tuple[np.ndarray, list[str]]:
    source, text = Source(table.name, (), np.empty((len(table), 0)), table), problem.keys.get("text")
    absent = [
        name for name in problem.feature_names if not table.find(name) and not table.find(name.rpartition("[")[0])
    ]
    if absent or not (problem.feature_names or text):
        ids = (
            "group and candidate (name yours with --group and --candidate)" if problem.is_table else "state and action"
        )
        raise InputError(
            f"{table.name} must say what each label is for: with columns for {ids}, or with a column for each feature. "
            + (f"It lacks: {listing(absent)}." if absent else f"{problem.name} has no features.")
        )
    values = np.column_stack([source.matrix, *(source[name] for name in problem.feature_names)])
    for at, column in np.argwhere(np.abs(values) > 1e100)[:1]:
        raise InputError(
            f"{table.place(at)}: {problem.feature_names[column]} is {values[at, column]}; it must be finite."
        )
    return values, table.text(text) if text else [""] * len(table)


def _freeze(gathered: _Gathered) -> Labels:
    """Items and labels in an order of their own, so that the order of the user's rows changes nothing."""
    problem, size = gathered.problem, gathered.problem.n_rows
    rows = sorted({item for *_, parts, _ in gathered.labels for item, _ in parts if item < size})
    bare = np.reshape(gathered.situations, (len(gathered.situations), len(problem.feature_names)))
    by_name = np.argsort(problem.feature_names)
    marks = [
        (np.nan_to_num(values[by_name], nan=np.inf).tolist(), text)
        for values, text in zip(bare, gathered.texts, strict=True)
    ]
    ratings = {parts[0][0]: value for _, value, _, parts, _ in gathered.labels}
    order = sorted(range(len(bare)), key=lambda at: (marks[at], ratings[size + at]))
    number = {item: at for at, item in enumerate([*rows, *(size + at for at in order)])}
    labels = sorted(
        ([(number[item], share) for item, share in parts], round_, value if value == value else np.inf, weight, wording)
        for round_, value, weight, parts, wording in gathered.labels
    )
    at, items, shares = np.reshape([(at, *part) for at, label in enumerate(labels) for part in label[0]], (-1, 3)).T
    rounds, values, weights = np.reshape([label[1:4] for label in labels], (-1, 3)).T
    text = (
        problem.table.take(np.array(rows, int)).text(problem.keys["text"])
        if problem.table and "text" in problem.keys
        else None
    )
    return Labels(
        ids=[*map(problem.row_id, rows), *[None] * len(bare)],
        features=np.vstack([problem.row_features(np.array(rows, int)), bare[order]]),
        design=sparse.csr_array((shares, (at.astype(int), items.astype(int))), (len(labels), len(number))),
        values=np.where(np.isinf(values), np.nan, values),
        weights=weights,
        rounds=np.unique(rounds, return_inverse=True)[1],
        wordings=np.array([label[4] for label in labels], object),
        texts=() if text is None else [*text, *(gathered.texts[at] for at in order)],
    )
