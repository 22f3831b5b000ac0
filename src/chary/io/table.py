"""Named columns, and what their cells mean."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from chary.errors import InputError, suggestion

BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none"})
TRUTHS = {"true": 1.0, "false": 0.0}
NUMBER_LIKE = re.compile(r"[-+(−'\s$€£]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[\s%$€£)-]*")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def as_text(cell: Any) -> str:
    """A cell as an id. A frame turns whole numbers into floats once a blank appears, so 3.0 is "3"."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating):
        return "" if cell != cell else str(int(cell)) if float(cell).is_integer() else str(cell)
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    name: str
    columns: Mapping[str, np.ndarray]  # Each is [n] numbers, [n,width] numbers, or [n] objects
    lines: np.ndarray  # [n]: the number of each row, as the user's editor shows it
    _folded: Mapping[str, str] = field(init=False)  # Each column's name, by its folded form

    def __post_init__(self) -> None:
        object.__setattr__(self, "_folded", {fold(name): name for name in self.columns})

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str | None) -> str | None:
        """The column with this name in any letter case."""
        return None if name is None else name if name in self.columns else self._folded.get(fold(name))

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.name} has no column {name!r}. {suggestion(name, list(self.columns))}")
        return found

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.lines[row]}"

    def take(self, rows: np.ndarray) -> "Table":
        return Table(self.name, {name: cells[rows] for name, cells in self.columns.items()}, self.lines[rows])

    def text(self, name: str) -> list[str]:
        return [cell if type(cell) is str else as_text(cell) for cell in self.columns[self.require(name)].tolist()]

    def numeric_columns(self, skip: Iterable[str | None]) -> list[str]:
        """Columns of mostly numbers. A few dirty cells do not disqualify one: `numbers` reports them."""
        skipped = {self.find(name) for name in skip}
        return [name for name, cells in self.columns.items() if name not in skipped and _is_numeric(cells)]

    def numbers(self, name: str) -> np.ndarray:
        """[n], or [n,width] for an array-valued column. Blank cells are NaN."""
        name = self.require(name)
        cells = self.columns[name]
        if cells.dtype != object:
            return cells.astype(np.float64, copy=False)
        if any(_vector(cell) is not None for cell in _sample(cells)):
            return self._vectors(name)
        words = [word.strip().replace("−", "-") for word in self.text(name)]
        commas = [row for row, word in enumerate(words) if "," in word and DECIMAL_COMMA.fullmatch(word)]
        if commas and (all(THOUSANDS.fullmatch(words[row]) for row in commas) or any("." in word for word in words)):
            raise InputError(
                f"{self.place(commas[0])}: {name} is {words[commas[0]]!r}, where the comma may mark decimals or "
                "thousands. Write numbers with a decimal point and no thousands separator."
            )
        for row in commas:
            words[row] = words[row].replace(",", ".")
        values = np.empty(len(words))
        for row, word in enumerate(words):
            try:
                values[row] = np.nan if word.lower() in BLANKS else float(TRUTHS.get(word.lower(), word))
            except ValueError:
                raise InputError(
                    f"{self.place(row)}: {name} is {word[:60]!r}, which is not a plain number. "
                    "Correct it or leave it blank."
                ) from None
        return values

    def _vectors(self, name: str) -> np.ndarray:
        cells = self.columns[name]
        width = next(len(vector) for vector in map(_vector, cells) if vector is not None)
        values = np.full((len(cells), width), np.nan)
        for row, cell in enumerate(cells):
            vector = _vector(cell)
            if vector is not None and len(vector) == width:
                values[row] = vector
            elif fold(as_text(cell)) not in BLANKS:
                raise InputError(f"{self.place(row)}: {name} must be a list of {width} numbers, like the first.")
        return values


def matching(patterns: str | Iterable[str], names: list[str], what: str) -> list[str]:
    """The names that a comma-separated string or a list of patterns picks. `*` is a wildcard; a leading `-` drops."""
    wanted = patterns.split(",") if isinstance(patterns, str) and patterns not in names else patterns
    chosen: dict[str, None] = {}
    for index, pattern in enumerate([wanted] if isinstance(wanted, str) else map(str, wanted)):
        drops = pattern not in names and pattern.strip().startswith("-")
        key = fold(pattern).removeprefix("-" * drops)
        hits = [name for name in names if fold(name) == key] or [name for name in names if fnmatchcase(fold(name), key)]
        if not hits:
            raise InputError(f"No {what} matches {pattern!r}. {suggestion(pattern, names)}")
        if drops:
            chosen = {name: None for name in (chosen if index else names) if name not in hits}
        else:
            chosen |= dict.fromkeys(hits)
    return list(chosen)


def _sample(cells: np.ndarray) -> list[Any]:
    filled = []
    for cell in cells:
        if isinstance(cell, list | tuple | np.ndarray) or fold(as_text(cell)) not in BLANKS:
            filled.append(cell)
            if len(filled) == 200:
                break
    return filled


def _vector(cell: Any) -> np.ndarray | None:
    try:
        cell = json.loads(cell) if isinstance(cell, str) and cell.startswith("[") else cell
        vector = np.asarray(cell, float) if isinstance(cell, list | tuple | np.ndarray) else None
    except (TypeError, ValueError):
        return None
    return vector if vector is not None and vector.ndim == 1 and len(vector) else None


def _is_numeric(cells: np.ndarray) -> bool:
    if cells.dtype != object:
        return not np.isnan(cells[:1]).all() or not np.isnan(cells).all()
    sample = _sample(cells)
    numeric = sum(
        _vector(cell) is not None or fold(as_text(cell)) in TRUTHS or bool(NUMBER_LIKE.fullmatch(as_text(cell)))
        for cell in sample
    )
    dates = any(re.fullmatch(r"\d+\.\d+\.\d+", as_text(cell)) for cell in sample[:1])
    return 2 * numeric >= len(sample) > 0 and not dates
