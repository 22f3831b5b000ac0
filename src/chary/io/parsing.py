"""A CSV, TSV, JSON or Parquet file to a `Table`. DuckDB does the parsing."""

import csv
import glob
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from chary.errors import InputError
from chary.io.header import Header, find_header, open_text
from chary.io.table import Table, check_names, fold

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation
    from duckdb.sqltypes import DuckDBPyType

# These are our own choices.
MAX_LINE_BYTES = 16_000_000  # Room for a long text or an embedding in one row
COPIED_CHARACTERS = 2**20  # At a time
ERROR_LINES, ERROR_CHARACTERS = 3, 400  # How much of DuckDB's own message is passed on

REFUSED = (".xlsx", ".xls", ".ods", ".pkl", ".pickle")
JSON_READER = "read_json({}, sample_size=-1, map_inference_threshold=-1, hive_partitioning=false)"
TYPED_READERS = {
    ".parquet": "read_parquet({}, hive_partitioning=false)",
    ".jsonl": JSON_READER,
    ".ndjson": JSON_READER,
    ".json": JSON_READER,
}
# Nothing is guessed: DuckDB's sniffer takes a title for the header, and drops rows that it takes for comments. With a
# null string that never occurs, NULL means that the row is too short.
CSV_READER = (
    "read_csv({path}, auto_detect=false, header=false, delim='{separator}', skip={skip}, columns={columns}, "
    "null_padding=true, nullstr=chr(1), quote='\"', escape='\"', parallel={parallel}, "
    f"max_line_size={MAX_LINE_BYTES}, hive_partitioning=false)"
)
# Anything but plain numbers, `007` included, comes over as text and is read by `Table.numbers`.
HOLDS_TEXT = "bool_or({0} != '' AND (try_cast({0} AS DOUBLE) IS NULL OR ({0} LIKE '0_%' AND {0} NOT LIKE '0.%')))"


def parse_file(path: Path, ending: str, ids: set[str], expected: set[str]) -> Table:
    """Read a file in the format of its `ending`. `ids` and `expected` are as for `read_table`, but folded."""
    import duckdb

    if ending in REFUSED:
        raise InputError(f"{path}: save it as CSV (UTF-8), TSV, Parquet or JSON Lines; chary reads no {ending}.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    try:
        with _connect() as database:
            database.execute("SET enable_progress_bar = false")
            if ending in TYPED_READERS:
                return _typed(database.sql("FROM " + TYPED_READERS[ending].format(_literal(path))), str(path), ids)
            return _delimited(database, path, ids, expected)
    except (duckdb.Error, UnicodeError, csv.Error, OSError, EOFError) as error:
        mend = "" if ending in TYPED_READERS else " Save it as UTF-8 CSV, with every quote closed."
        raise InputError(f"{path} cannot be read: {_gist(error)}{mend}") from None


def _connect() -> "DuckDBPyConnection":
    """A database in memory that fetches no extension and spills nothing to disk."""
    import duckdb

    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )


def _gist(error: Exception) -> str:
    """The start of a message, without DuckDB's "Possible fixes", which name options that the user cannot set."""
    cause, _, _ = str(error).partition("Possible")
    lines = [line.strip() for line in cause.splitlines() if line.strip()]
    return " ".join(lines[:ERROR_LINES])[:ERROR_CHARACTERS]


def _literal(path: Path) -> str:
    """A path as SQL text that DuckDB will not read as a pattern or an address."""
    return "'" + glob.escape(str(path.resolve())).replace("'", "''") + "'"


def _typed(relation: "DuckDBPyRelation", name: str, ids: set[str]) -> Table:
    """A file whose columns carry their own types."""
    check_names(name, relation.columns)
    casts = {
        column: _cast(column, kind, is_id=fold(column) in ids)
        for column, kind in zip(relation.columns, relation.types, strict=True)
    }
    columns = _fetch(relation, casts)
    n_rows = len(next(iter(columns.values())))
    return Table(name, columns, 1 + np.arange(n_rows))


def _cast(column: str, kind: "DuckDBPyType", *, is_id: bool) -> str:
    """SQL that gives a typed column as floats, lists or text."""
    quoted = '"' + column.replace('"', '""') + '"'
    if kind.id in ("list", "array"):
        return quoted
    if is_id and kind.id in ("float", "double"):  # Left for `as_text`, which writes 3.0 as "3"
        return quoted
    if str(kind) == "JSON":  # Cells of mixed type
        return f"{quoted} ->> '$'"
    numeric = kind.id in ("float", "double", "decimal", "boolean") or kind.id.endswith(("int", "integer"))
    return f"{quoted}::DOUBLE" if numeric and not is_id else f"{quoted}::VARCHAR"


def _delimited(database: "DuckDBPyConnection", path: Path, ids: set[str], expected: set[str]) -> Table:
    """A text file. Its cells are loaded as text, in fields c0, c1 and so on, and given types afterwards."""
    name = str(path)
    with TemporaryDirectory() as folder:
        copy = Path(folder, "cells")
        has_quotes = _copy_with_even_line_ends(path, copy)
        header = find_header(path, ids | expected)
        fields = [f"c{at}" for at in range(len(header.cells) + 1)]  # One more, to catch a row that is too long
        names = {field: cell.strip() for field, cell in zip(fields, header.cells, strict=False) if cell.strip()}
        check_names(name, names.values())
        # With no quote there is no line end inside a cell, so threads can share the file.
        body = _load_cells(database, copy, header, fields, parallel=not has_quotes)
    _check_alignment(name, body, fields, names)
    (holds_text,) = body.aggregate(", ".join(HOLDS_TEXT.format(field) for field in names)).fetchall()
    casts = {}
    for (field, column), is_text in zip(names.items(), holds_text, strict=True):
        if is_text or fold(column) in ids:
            casts[column] = f"trim({field})"
        else:
            casts[column] = f"coalesce(try_cast({field} AS DOUBLE), 'nan')"
    return Table(name, _fetch(body, casts), _fetch(body, {"line": "line"})["line"])


def _copy_with_even_line_ends(path: Path, copy: Path) -> bool:
    """DuckDB refuses mixed line ends, which appending to a file often makes. Returns whether there is any quote."""
    has_quotes = False
    with open_text(path) as original, copy.open("w", encoding="utf-8", newline="") as even:
        while text := original.read(COPIED_CHARACTERS):
            has_quotes |= '"' in text
            even.write(text)
    return has_quotes


def _load_cells(
    database: "DuckDBPyConnection", path: Path, header: Header, fields: list[str], *, parallel: bool
) -> "DuckDBPyRelation":
    """The rows under the header that are not blank, each with its `line`."""
    reader = CSV_READER.format(
        path=_literal(path),
        separator=header.separator,
        skip=header.line,
        columns=dict.fromkeys(fields, "VARCHAR"),
        parallel=parallel,
    )
    database.execute(f"CREATE TABLE cells AS FROM {reader}")
    filled = " ".join(f"WHEN trim({field}) != '' THEN true" for field in fields)
    database.execute(f"DELETE FROM cells WHERE (CASE {filled} END) IS NULL")
    return database.sql(f"SELECT rowid + {header.line + 1} AS line, * FROM cells")


def _check_alignment(name: str, body: "DuckDBPyRelation", fields: list[str], names: dict[str, str]) -> None:
    """Refuse a row that stops before the last named column, or has text under no name."""
    too_short = f"{list(names)[-1]} IS NULL"
    # A first column with no name is a data frame's index.
    stray = [f"trim({field}) != ''" for field in fields[1:] if field not in names]
    misaligned = body.filter(" OR ".join([too_short, *stray])).select("line").limit(1).fetchall()
    if misaligned:
        (line,) = misaligned[0]
        raise InputError(
            f"{name}, row {line}: its cells do not line up with the {len(names)} named columns. "
            "Name every column, give every row a cell for each, and quote text that holds the separator."
        )


def _fetch(relation: "DuckDBPyRelation", casts: dict[str, str]) -> dict[str, np.ndarray]:
    """The result of each SQL expression, by name."""
    selection = ", ".join(f"{cast} AS c{index}" for index, cast in enumerate(casts.values()))
    fetched = relation.select(selection).fetchnumpy()
    return {name: _unmasked(cells) for name, cells in zip(casts, fetched.values(), strict=True)}


def _unmasked(cells: np.ndarray) -> np.ndarray:
    """NULL becomes NaN among floats, and None among objects."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(cells.mask, np.array(None, cells.dtype), cells.data)
    return cells
