"""What only a table can get wrong: labels that miss part of it, and columns that are no real features."""

from collections.abc import Iterator
from math import comb

import numpy as np

from chary.errors import listing
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding
from chary.workflows.checks.remarks import Remark
from chary.workflows.checks.reward import ASK

# These are our own choices.
MAX_SYSTEMS, MIN_RECURRENCE = 50, 5  # Candidate ids name systems if they are this few, and recur this often.
MISSED_SHARE = 0.3  # Of the candidates, from systems that no label is on
BY_ACCIDENT = 0.01  # The probability that random labels would miss as much
STRAYED = 5  # A column's mean distance from the labelled items, in typical changes
STRAY_SAMPLE = 2000  # Rows
MIN_ROWS = 8  # Rows or ratings. In fewer, any pattern may be an accident.
COUNTER_SAMPLE = 1000  # Rows
COPY_CORRELATION = 0.98  # With the ratings
MIN_COMPARISONS, COPY_AGREEMENT = 50, 0.96  # Or wins less losses, as a share of at least this many comparisons


def coverage(binding: Binding) -> Iterator[Remark]:
    if unrated := _never_labelled(binding.problem, binding.belief):
        reason = (
            f"No label is on any candidate from {listing(unrated)}. "
            "The gap understates the risk of labels that are this one-sided."
        )
        yield Remark("caution", reason, [ASK])
    if strayed := _strayed(binding):
        reason = (
            f"{listing(strayed)} lies far outside the range that the belief was learned on. Have its units changed?"
        )
        yield Remark("caution", reason, ["Check those columns, or label some of these candidates and learn again."])


def suspect_columns(problem: Problem, belief: Belief | None) -> Iterator[str]:
    """Warnings of features that look like bookkeeping, or like the label itself."""
    if counters := _counters(problem):
        yield f"{listing(counters)} only seems to count rows. Leave it out with --features=-{counters[0]}."
    if belief and (copies := _copies_of_the_label(belief)):
        yield (
            f"{listing(copies)} is almost a copy of the label. If it was made from the labels, this audit is too "
            f"rosy: leave it out with --features=-{copies[0]}."
        )


def _never_labelled(problem: Problem, belief: Belief) -> list[str]:
    """Candidate ids that recur across groups, as systems do, and that the labels miss by more than accident would."""
    if len(problem.actions) > min(MAX_SYSTEMS, problem.n_rows / MIN_RECURRENCE):
        return []
    seen = [ids[1] for ids in belief.evidence.ids if ids] if belief.evidence else []
    names = np.array([problem.names.action(action) for action in range(len(problem.actions))], object)
    missed = ~np.isin(names, seen)
    share = missed[problem.row_action].mean()
    by_accident = (1 - share) ** len(seen) * comb(len(names), missed.sum())
    return names[missed].tolist() if share >= MISSED_SHARE and by_accident < BY_ACCIDENT else []


def _strayed(binding: Binding) -> list[str]:
    problem, belief = binding.problem, binding.belief
    if not belief.evidence:
        return []
    distance = np.abs(problem.features[:: 1 + problem.n_rows // STRAY_SAMPLE] - belief.centre).mean(axis=0)
    far = (distance > STRAYED * belief.spreads) & (belief.spreads > 0) & belief.weights.any(axis=0)
    return [term.name for term, strays in zip(belief.terms, far, strict=True) if strays and term.kind == "value"]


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
