"""Where a delimited file's header is, under any title, and what separates its cells."""

import csv
import gzip
import io
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from chary.errors import InputError
from chary.io.table import fold

ROWS = 30  # The header must be among this many


class Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int  # From 1


def open_text(path: Path) -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


def find_header(path: Path, expected: set[str]) -> Header:
    """The first row with an `expected` name in it; or failing that, the first full row of the usual width."""
    with open_text(path) as file:
        sample = file.read(csv.field_size_limit())
    if not sample.strip():
        raise InputError(f"{path} is empty.")
    ranked = []
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
        rows = [Header(cells, separator, reader.line_num) for cells in islice(reader, ROWS)]
        filled = [(row, names) for row in rows if (names := [fold(cell) for cell in row.cells if cell.strip()])]
        if not filled:
            raise InputError(f"{path} has no header in its first {ROWS} rows.")
        width, count = max(Counter(len(row.cells) for row, _ in filled).items(), key=lambda pair: pair[::-1])
        fullest = max(len(names) for row, names in filled if len(row.cells) == width)
        least = max(fullest - 1, min(fullest, 2))
        named = [
            row
            for row, names in filled
            if len(names) >= max(least // 2, min(least, 2)) and expected.intersection(names)
        ]
        full = [row for row, names in filled if len(names) >= least]
        ranked.append(((bool(named), count * (width > 1)), (named or full)[0]))
    return max(ranked, key=lambda pair: pair[0])[1]
