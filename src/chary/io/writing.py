"""Files are written whole or not at all, and text in them stays text."""

import csv
import json
import math
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from chary.errors import InputError
from chary.io.journal import is_journal
from chary.io.table import NUMBER_LIKE

DRAFT_NAME_BYTES = 6  # Random, so that two writers never share a draft
MAX_EXACT_INTEGER = 2**53  # Past this, a float64 no longer holds every whole number.
REFUSED = (".parquet", ".xlsx", ".xls", ".gz")  # Endings that promise a format that is not written

Sheet = dict[str, Sequence[Any]]  # Columns by name


@contextmanager
def whole_file(destination: str | os.PathLike, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file that replaces `destination` only once it is complete."""
    path = Path(os.path.realpath(destination))
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {destination}: it is not a plain file.")
    if path.exists() and is_journal(path):
        raise InputError(f"{destination} is a journal, whose answers would be lost. Name another file.")
    draft = path.with_name(f".chary-{secrets.token_hex(DRAFT_NAME_BYTES)}.part")
    try:
        with draft.open("x", encoding=encoding, errors="replace", newline="") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {destination}: {error.strerror}.") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()


def plain(value: object) -> Any:
    """The value in JSON's own types. What is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def inert(cell: object) -> object:
    """A cell that no spreadsheet will run as a formula."""
    if isinstance(cell, str):
        runs = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + cell if runs and not NUMBER_LIKE.fullmatch(cell) else cell
    if isinstance(cell, float):
        if math.isnan(cell):
            return ""
        return int(cell) if cell.is_integer() and abs(cell) < MAX_EXACT_INTEGER else cell
    if isinstance(cell, list | np.ndarray):
        return json.dumps(plain(cell))
    return cell


def _inert_column(cells: Sequence[object]) -> Iterable[object]:
    """For speed, a column of floats goes as it is, unless it has blanks or only whole numbers."""
    if isinstance(cells, list) and set(map(type, cells)) == {float}:
        values = np.array(cells)
        if not np.isnan(values).any() and (values != values.round()).any():
            return cells
    return map(inert, cells)


def records(sheet: Mapping[str, Sequence[object]]) -> Iterator[dict[str, object]]:
    """Columns as rows."""
    return (dict(zip(sheet, row, strict=True)) for row in zip(*sheet.values(), strict=True))


def write_sheet(
    destination: str | os.PathLike, sheet: Mapping[str, Sequence[object]], *, for_spreadsheet: bool = False
) -> None:
    """Columns as CSV, or by the file's ending TSV, JSON or JSON Lines."""
    ending = Path(destination).suffix.lower()
    if ending in REFUSED:
        raise InputError(f"Cannot write {destination}: name a .csv, .tsv, .json or .jsonl file.")
    # Excel reads UTF-8 as such only after a byte-order mark, which other readers may trip on: add it only at need.
    marked = for_spreadsheet and "json" not in ending and not _is_ascii(sheet)
    with whole_file(destination, "utf-8-sig" if marked else "utf-8") as file:
        if ending == ".json":
            json.dump(plain(list(records(sheet))), file)
        elif ending in (".jsonl", ".ndjson"):
            file.writelines(json.dumps(plain(record)) + "\n" for record in records(sheet))
        else:
            writer = csv.writer(file, delimiter="\t" if ending == ".tsv" else ",")
            writer.writerow(map(inert, sheet))
            writer.writerows(zip(*map(_inert_column, sheet.values()), strict=True))


def _is_ascii(sheet: Mapping[str, Sequence[object]]) -> bool:
    return all(str(cell).isascii() for cells in sheet.values() for cell in cells)
