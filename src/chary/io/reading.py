"""Files and data frames to a `Table`. DuckDB does the parsing."""

import csv
import glob
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from chary.errors import InputError
from chary.io.header import Header, find_header, open_text
from chary.io.journal import Journal, is_journal
from chary.io.table import Table, fold

MAX_FILE_BYTES = 8 * 2**30
LOCAL_ONLY: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
# Nothing is guessed: DuckDB's sniffer takes a title for the header, and drops rows that it takes for comments. With a
# null string that never occurs, NULL means that the row ended early.
CSV = (
    "read_csv({}, auto_detect=false, header=false, delim='{}', skip={}, columns={}, null_padding=true, nullstr=chr(1), "
    "quote='\"', escape='\"', parallel={}, max_line_size=16000000, hive_partitioning=false)"
)
TYPED = {
    ".parquet": "read_parquet({}, hive_partitioning=false)",
    **dict.fromkeys(
        (".jsonl", ".ndjson", ".json"),
        "read_json({}, sample_size=-1, map_inference_threshold=-1, hive_partitioning=false)",
    ),
}


def read_table(
    source: Any, ids: Iterable[str | None] = (), expected: Iterable[str] = (), name: str = "the table"
) -> Table:
    """A path, a pandas, polars or Arrow frame, a dict of columns, or a list of dicts.

    Columns named in `ids` stay exactly as typed. Those and the `expected` names mark the header under a title.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        if is_journal(existing_file(source)):
            return read_table(Journal(source, create=False).labels(), name=str(source))
        return _read_file(existing_file(source), {fold(key) for key in ids if key}, set(map(fold, expected)))
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        source = {key: [row.get(key) for row in source] for key in {key: None for row in source for key in row}}
    if any(getattr(getattr(source, "index", None), "names", ())):  # As pandas leaves a frame after groupby
        source = source.reset_index([name for name in source.index.names if name and name not in source.columns])
    names = source if isinstance(source, Mapping) else getattr(source, "column_names", getattr(source, "columns", None))
    if names is None:
        raise InputError(f"{name} must be a path, a data frame or a dict of columns, not {type(source).__name__}.")
    _check_names(name, map(str, names))
    columns = {str(key): _column(f"{name}: column {key!r}", source[key]) for key in names}
    lengths = {len(cells): key for key, cells in columns.items()}
    if len(lengths) > 1:
        raise InputError(f"{name}: columns differ in length ({', '.join(f'{k}: {n}' for n, k in lengths.items())}).")
    return Table(name, columns, np.arange(max(lengths, default=0)))


def tables_in(source: object) -> list:
    """None, one table, or a list of tables, as a list. A list of records is one table."""
    if source is None:
        return []
    if isinstance(source, list | tuple) and not (source and all(map(_is_record, source))):
        return list(source)
    return [source]


def _is_record(item: object) -> bool:
    return isinstance(item, Mapping) and any(np.isscalar(cell) or cell is None for cell in item.values())


def existing_file(source: str | os.PathLike) -> Path:
    path = Path(source)
    if not os.path.isfile(path):
        raise InputError(f"{path} is a folder, not a file." if os.path.isdir(path) else f"There is no file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_FILE_BYTES >> 30} GiB for one file.")
    return path


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _column(what: str, cells: Any) -> np.ndarray:
    if isinstance(cells, str) or not hasattr(cells, "__len__"):
        raise InputError(f"{what} must be a sequence, with one cell for each row.")
    if isinstance(cells, list | tuple) and not all(isinstance(cell, int | float | np.number) for cell in cells):
        return np.fromiter(cells, object, len(cells))
    array = np.array(cells)
    if array.ndim not in (1, 2):
        raise InputError(f"{what} has shape {array.shape}, but must hold one value or one vector for each row.")
    return (
        array
        if array.dtype.kind in "biuf"
        else array.astype(str if array.dtype.kind in "mM" else object).astype(object)
    )


def _check_names(table: str, names: Iterable[str]) -> None:
    for name, count in Counter(map(fold, names)).items():
        if count > 1:
            raise InputError(f"{table} has {count} columns named {name!r} (letter case aside). Rename or remove one.")


def _read_file(path: Path, ids: set[str], expected: set[str]) -> Table:
    import duckdb

    if suffix(path) in (".xlsx", ".xls", ".ods", ".pkl", ".pickle"):
        raise InputError(f"{path}: save it as CSV (UTF-8), TSV, Parquet or JSON Lines; chary reads no {suffix(path)}.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    try:
        with duckdb.connect(config=LOCAL_ONLY) as database:
            database.execute("SET enable_progress_bar = false")
            if suffix(path) in TYPED:
                return _typed(database.sql("FROM " + TYPED[suffix(path)].format(_literal(path))), str(path), ids)
            # DuckDB refuses mixed line ends, which appending to a file often makes. Text mode evens them out.
            with TemporaryDirectory() as folder, open_text(path) as original:
                with Path(folder, "cells").open("w", encoding="utf-8", newline="") as even:
                    quoted = False  # With no quote there is no line end inside a cell, so threads can share the file.
                    while text := original.read(2**20):
                        quoted |= '"' in text
                        even.write(text)
                return _delimited(
                    database, _literal(Path(even.name)), str(path), ids, find_header(path, ids | expected), quoted
                )
    except (duckdb.Error, UnicodeError, csv.Error, OSError, EOFError) as error:
        lines = [line.strip() for line in str(error).split("Possible")[0].splitlines() if line.strip()]
        mend = "" if suffix(path) in TYPED else " Save it as UTF-8 CSV, with every quote closed."
        raise InputError(f"{path} cannot be read: {' '.join(lines[:3])[:400]}{mend}") from None


def _literal(path: Path) -> str:
    """A path as SQL text that DuckDB will not read as a pattern or an address."""
    return "'" + glob.escape(str(path.resolve())).replace("'", "''") + "'"


def _typed(relation: Any, name: str, ids: set[str]) -> Table:
    _check_names(name, relation.columns)
    casts = []
    for column, kind in zip(relation.columns, relation.types, strict=True):
        quoted = '"' + column.replace('"', '""') + '"'
        numeric = kind.id in ("float", "double", "decimal", "boolean") or kind.id.endswith(("int", "integer"))
        if kind.id in ("list", "array") or (kind.id in ("float", "double") and fold(column) in ids):
            casts.append(quoted)
        elif str(kind) == "JSON":  # Cells of mixed type
            casts.append(f"{quoted} ->> '$'")
        else:
            casts.append(f"{quoted}::{'DOUBLE' if numeric and fold(column) not in ids else 'VARCHAR'}")
    columns = _fetch(relation, dict(zip(relation.columns, casts, strict=True)))
    return Table(name, columns, 1 + np.arange(len(next(iter(columns.values())))))


def _delimited(database: Any, literal: str, name: str, ids: set[str], top: Header, quoted: bool) -> Table:
    raws = [f"c{at}" for at in range(len(top.cells) + 1)]
    header = {raw: cell.strip() for raw, cell in zip(raws, top.cells, strict=False) if cell.strip()}
    _check_names(name, header.values())
    database.execute(
        "CREATE TABLE cells AS FROM "
        + CSV.format(literal, top.separator, top.line, dict.fromkeys(raws, "VARCHAR"), not quoted)
    )
    anything = "CASE " + " ".join(f"WHEN trim({raw}) != '' THEN true" for raw in raws) + " END"
    database.execute(f"DELETE FROM cells WHERE ({anything}) IS NULL")
    body = database.sql(f"SELECT rowid + {top.line + 1} AS line, * FROM cells")
    # A first column with no name is a data frame's index.
    stray = [f"trim({raw}) != ''" for raw in raws[1:] if raw not in header]
    for (line,) in body.filter(" OR ".join([f"{list(header)[-1]} IS NULL", *stray])).select("line").limit(1).fetchall():
        raise InputError(
            f"{name}, row {line}: its cells do not line up with the {len(header)} named columns. "
            "Name every column, give every row a cell for each, and quote text that holds the separator."
        )
    # Anything but plain numbers, `007` included, comes over as text and is read by `Table.numbers`.
    odd = "bool_or({0} != '' AND (try_cast({0} AS DOUBLE) IS NULL OR ({0} LIKE '0_%' AND {0} NOT LIKE '0.%')))"
    textual = body.aggregate(", ".join(odd.format(raw) for raw in header)).fetchall()[0]
    casts = {
        column: f"trim({raw})" if is_text or fold(column) in ids else f"coalesce(try_cast({raw} AS DOUBLE), 'nan')"
        for (raw, column), is_text in zip(header.items(), textual, strict=True)
    }
    return Table(name, _fetch(body, casts), _fetch(body, {"": "line"})[""])


def _fetch(relation: Any, casts: dict[str, str]) -> dict[str, np.ndarray]:
    fetched = relation.select(
        ", ".join(f"{cast} AS c{index}" for index, cast in enumerate(casts.values()))
    ).fetchnumpy()
    return {
        name: np.where(cells.mask, np.array(None, cells.dtype), cells.data) if np.ma.isMA(cells) else cells
        for name, cells in zip(casts, fetched.values(), strict=True)
    }
