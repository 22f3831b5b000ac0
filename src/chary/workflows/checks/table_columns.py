"""What only a table can get wrong: columns that have changed, hold wild cells, or are no real features."""

from collections.abc import Iterator

import numpy as np

from chary.errors import counted, listing
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding
from chary.rewards.outliers import fences
from chary.workflows.checks.remarks import Remark

# These are our own choices.
SHRUNK = 0.1  # A column has collapsed if its spread is under this share of the labelled items'.
MATTERS = 0.1  # That counts if its weight is this share of the largest.
SPREAD_SAMPLE = 2000  # Rows
SHOWN_WILD = 3  # Columns
MIN_ROWS = 8  # Rows or ratings. In fewer, any pattern may be an accident.
COUNTER_SAMPLE = 1000  # Rows
COPY_CORRELATION = 0.98  # With the ratings
MIN_COMPARISONS, COPY_AGREEMENT = 50, 0.96  # Or wins less losses, as a share of at least this many comparisons


def collapsed_columns(binding: Binding) -> Iterator[Remark]:
    """Features that the belief leans on, but that hardly vary here."""
    table, belief = binding.problem, binding.belief
    if not belief.evidence or table.n_rows < MIN_ROWS:
        return
    effects = np.abs(belief.mean) * belief.spreads
    spreads = table.features[:: 1 + table.n_rows // SPREAD_SAMPLE].std(axis=0)
    flat = (effects > MATTERS * effects.max()) & (
        spreads < SHRUNK * np.minimum(belief.evidence.features.std(axis=0), belief.spreads)
    )
    if names := [belief.terms[at].name for at in np.flatnonzero(flat).tolist() if belief.terms[at].kind == "value"]:
        reason = (
            f"{listing(names)} is blank here, or hardly varies, though the belief leans on it. Have its units changed?"
        )
        yield Remark("caution", reason, ["Check those columns, or label some of these candidates and learn again."])


def suspect_columns(problem: Problem, belief: Belief | None, score: str | None) -> Iterator[str]:
    """Warnings of features that look like bookkeeping, or like the label itself."""
    yield from _wild_cells(problem)
    if counters := _counters(problem):
        yield f"{listing(counters)} only seems to count rows. Leave it out with --features=-{counters[0]}."
    if belief and score is None and (copies := _copies_of_the_label(belief)):
        yield (
            f"{listing(copies)} is almost a copy of the label. If it was made from the labels, this audit is too "
            f"rosy: leave it out with --features=-{copies[0]}."
        )


def _wild_cells(problem: Problem) -> Iterator[str]:
    low, high = fences(problem.features)
    columns = np.flatnonzero((np.fmin.reduce(problem.features) < low) | (np.fmax.reduce(problem.features) > high))
    for at in columns[:SHOWN_WILD]:
        values = problem.features[:, at]
        rows = np.flatnonzero((values < low[at]) | (values > high[at]))
        others = f" (and so in {counted(len(rows) - 1, 'other row')})" if len(rows) > 1 else ""
        yield (
            f"{problem.feature_names[at]} is {values[rows[0]]:.4g} at {problem.names.row(rows[0])}, far beyond the "
            f"rest of its column{others}. Correct it if it is a slip."
        )


def _counters(problem: Problem) -> list[str]:
    if problem.n_rows < MIN_ROWS:
        return []
    head = problem.features[:COUNTER_SAMPLE]
    whole = np.flatnonzero((head == head.round()).all(axis=0))
    return [problem.feature_names[at] for at in whole if _counts_rows(problem, problem.features[:, at])]


def _counts_rows(problem: Problem, values: np.ndarray) -> bool:
    """Whether the values number the rows: in any order, rising through the file, or afresh in each group."""
    numbered = np.ptp(values) == len(values) - 1 and len(np.unique(values)) == len(values)
    rising = (np.diff(values[np.argsort(problem.table.lines)]) > 0).all()
    places = np.arange(problem.n_rows) - problem.offsets[problem.row_state]
    afresh = problem.sizes.max() > 2 and np.ptp(values - places) == 0
    return bool(numbered or rising or afresh)


def _copies_of_the_label(belief: Belief) -> list[str]:
    labels = belief.evidence
    if not labels:
        return []
    values = labels.design @ labels.features
    rated = labels.rated
    close = np.zeros(len(belief.terms), bool)
    if (~rated).sum() >= MIN_COMPARISONS:
        close |= np.abs(np.sign(values[~rated]).mean(axis=0)) > COPY_AGREEMENT
    if rated.sum() >= MIN_ROWS:
        x = values[rated] - values[rated].mean(axis=0)
        y = labels.values[rated] - labels.values[rated].mean()
        close |= np.abs(y @ x) > COPY_CORRELATION * np.linalg.norm(x, axis=0) * np.linalg.norm(y) + 1e-20
    return [term.name for term, copy in zip(belief.terms, close, strict=True) if copy and term.kind == "value"]
