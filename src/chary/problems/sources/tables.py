"""A table of candidates, as a one-step problem."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from chary.errors import InputError
from chary.io.preferences import SIDES, is_preferences, unpaired
from chary.io.reading import read_table
from chary.io.table import Table, as_text, matching
from chary.problems.candidates import Candidates
from chary.problems.naming import Naming
from chary.problems.sources.arrays import check_magnitudes
from chary.solver.dynamics import Rows

MAX_FEATURES = 8192
MAX_CELLS = 500_000_000
ANSWER_COLUMNS = ("text", "answer", "response", "completion", "output")


def from_table(
    table: Any,
    *,
    group: str | None = "group",
    candidate: str | None = "candidate",
    features: str | Iterable[str] | None = None,
    text: str | None = None,
    label: str = "label",
    base: str | None = None,
) -> Candidates:
    """Candidates from a path, a pandas, polars or Arrow frame, or a dict of columns.

    With no group column there is one group, and with no candidate column rows are numbered from 0. `features` holds
    names or patterns, and defaults to the numeric columns left. `learn` makes more from the `text` column. The label
    column is never a feature, nor is `base`: how likely each candidate is when nobody optimises. A table with `chosen`
    and `rejected` columns becomes pairs of candidates, with its comparisons as labels.
    """
    group, candidate = (None if name is None else str(name) for name in (group, candidate))
    data = read_table(table, ids=(group, candidate, text), expected=[label, *SIDES])
    if not len(data):
        raise InputError(f"{data.name} has no candidates: it needs a header and at least one row.")
    comparisons = None
    if is_preferences(data):
        (data, comparisons), group, candidate, text = unpaired(data), "group", "candidate", "answer"
    asked = {"group": group, "candidate": candidate, "text": text, "base": base}
    found = {
        key: name and (data.find(name) if name == key in ("group", "candidate") else data.require(name))
        for key, name in asked.items()
    }
    keys = {key: name for key, name in found.items() if name} | {"label": data.find(label) or label}
    groups, row_group = _ids(data, keys["group"]) if "group" in keys else (["all"], np.zeros(len(data), np.int32))
    ids, row_action = _ids(data, keys["candidate"]) if "candidate" in keys else (range(len(data)), np.arange(len(data)))
    _refuse_repeats(data, row_group.astype(np.int64) * len(ids) + row_action, "group" in keys)
    if (np.diff(row_group) < 0).any():
        order = np.argsort(row_group, kind="stable")
        data, row_group, row_action = data.take(order), row_group[order], row_action[order]
    reserved = {data.find(name) for name in [*keys.values(), "label"]}
    if features is None:
        chosen = data.numeric_columns(reserved)
    else:
        others = [name for name in data.columns if name not in reserved]
        numeric, named = (
            set(data.numeric_columns(reserved)),
            features.split(",") if isinstance(features, str) else list(features),
        )
        exact = {data.find(str(name)) for name in named}
        chosen = [name for name in matching(named, others, f"feature column of {data.name}") if name in numeric | exact]
    if not chosen and text is None:
        keys |= [("text", name) for name in map(data.find, reversed(ANSWER_COLUMNS)) if name]
    if not chosen and "text" not in keys:
        raise InputError(
            f"{data.name} has no numeric feature column. Add one, or name a column of text with --text (text=)."
        )
    names, values = _feature_matrix(data, chosen)
    rows = Rows(np.concatenate([[0], np.cumsum(np.bincount(row_group))]))
    problem = Candidates(
        name=data.name,
        names=Naming(rows, row_action, groups, ids, nouns=("group", "candidate")),
        reward=np.zeros(len(data)),
        features=values,
        feature_names=names,
        roles=keys,
        labels=comparisons,
        data=_sharing(data, names, values),
    )
    check_magnitudes(problem)
    return problem


def _ids(data: Table, column: str) -> tuple[Any, np.ndarray]:
    """The distinct ids in order of first appearance, and each row's index among them."""
    numbers: dict[Any, int] = {}
    cells = data.columns[column].tolist()
    try:
        codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int32)
    except TypeError:
        raise InputError(f"{data.name}: {column} must hold ids, such as numbers or words, not lists.") from None
    for cell, code in numbers.items():
        if not as_text(cell):
            raise InputError(
                f"{data.place(int(np.argmax(codes == code)))}: {column} is blank. Fill it in, or remove the row."
            )
    return [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in numbers], codes


def _refuse_repeats(data: Table, pairs: np.ndarray, grouped: bool) -> None:
    order = np.argsort(pairs, kind="stable")
    for at in np.flatnonzero(np.diff(pairs[order]) == 0)[:1]:
        mend = (
            "Give each candidate of a group its own id." if grouped else "Name the group column with --group (group=)."
        )
        raise InputError(f"{data.place(order[at + 1])} repeats the candidate of row {data.lines[order[at]]}. {mend}")


def _feature_matrix(data: Table, chosen: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    columns = {name: data.numbers(name) for name in chosen}
    names = tuple(
        part
        for name, cells in columns.items()
        for part in ([name] if cells.ndim == 1 else (f"{name}[{i}]" for i in range(cells.shape[1])))
    )
    if len(names) > MAX_FEATURES or len(names) * len(data) > MAX_CELLS:
        raise InputError(
            f"{data.name} has {len(names):,} features on {len(data):,} rows; the limits are {MAX_FEATURES:,} features "
            f"and {MAX_CELLS:,} cells. Choose fewer with --features (features=)."
        )
    values = np.empty((len(data), len(names)))
    for low in range(0, len(data) * bool(names), 4096):  # Whole columns at a time would thrash the cache.
        values[low : low + 4096] = np.column_stack([cells[low : low + 4096] for cells in columns.values()])
    return names, values


def _sharing(data: Table, names: tuple[str, ...], values: np.ndarray) -> Table:
    """The table with its float columns as views of the feature matrix, so that they are held once."""
    views = {
        name: values[:, at]
        for at, name in enumerate(names)
        if name in data.columns and data.columns[name].dtype == float
    }
    return Table(data.name, {**data.columns, **views}, data.lines)
