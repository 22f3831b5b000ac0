"""Optimise only so hard that no risk grows by more than a known factor (Taylor, 2016)."""

from typing import Any

import numpy as np

from chary.errors import InputError, distribution, floats, number, whole_number
from chary.problems.problem import Problem


def quantilize(scores: Any, base: Any, q: float) -> np.ndarray:
    """Probabilities of drawing from the best `q` of the `base` distribution (None is uniform). None exceeds base/q."""
    scores, base = _checked(scores, base)
    return top_shares(scores, base, q, np.zeros(len(base), int))


def best_of(scores: Any, base: Any, n: int) -> np.ndarray:
    """Probabilities of being the best of `n` draws from `base`. None exceeds n·base."""
    scores, base = _checked(scores, base)
    above, tied = _ranks(scores, base, np.zeros(len(base), int))
    count = whole_number("n", n, 1)
    # (1 − above)ⁿ − (1 − above − tied)ⁿ, in a form that keeps tiny chances exact
    with np.errstate(divide="ignore"):
        wins = (
            -np.expm1(count * np.log1p(-np.minimum(tied / np.maximum(1 - above, 1e-300), 1)))
            * np.maximum(1 - above, 0) ** count
        )
    return base * wins / np.maximum(tied, 1e-300)


def top_shares(scores: np.ndarray, base: np.ndarray, q: float, groups: np.ndarray) -> np.ndarray:
    """Top-q within each of the sorted groups. The boundary and ties are split in proportion to the base."""
    q, (above, tied) = number("q", q, 0, 1, above=True), _ranks(scores, base, groups)
    shares = base * np.clip((q - above) / np.maximum(tied, 1e-300), 0, 1)
    return shares / np.bincount(groups, shares)[groups]


def _ranks(scores: np.ndarray, base: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each item, the base probability in its group of higher scores, and of equal ones."""
    order = np.lexsort((-scores, groups))
    starts = np.append(True, (groups[order][1:] != groups[order][:-1]) | (scores[order][1:] != scores[order][:-1]))
    level = np.empty(len(order), int)
    level[order] = np.cumsum(starts) - 1
    tied, owner = np.bincount(level, base), groups[order][starts]
    before = np.append(0, np.cumsum(tied)[:-1])
    return (before - before[np.searchsorted(owner, owner)])[level], tied[level]


def _checked(scores: Any, base: Any) -> tuple[np.ndarray, np.ndarray]:
    scores = floats("scores", scores)
    if scores.ndim != 1 or not len(scores) or np.isnan(scores).any():
        raise InputError("scores must be a list of numbers, with at least one and no NaN.")
    return scores, distribution("base", np.full(len(scores), 1 / len(scores)) if base is None else base, len(scores))


def base_of(problem: Problem) -> np.ndarray:
    """[N]: a table's base probabilities, scaled to sum to 1 in each group."""
    base = np.ones(problem.n_rows)
    if column := problem.roles.get("base"):
        base = problem.table.numbers(column)
        for row in np.flatnonzero(
            ~((base >= 0) & (base < np.inf)) | (np.bincount(problem.row_state, base) == 0)[problem.row_state]
        )[:1]:
            raise InputError(
                f"{problem.table.place(row)}: {column} is {base[row]:g}, but base probabilities are at least "
                "0, and not all 0 in a group."
            )
    return base / np.bincount(problem.row_state, base)[problem.row_state]


def safe_quantile(base_risk: float, risk: float) -> float:
    """The least q that keeps a risk of `base_risk` under the base within `risk`."""
    if number("base-risk", base_risk, 0, 1, above=True) > number("risk", risk, 0, 1, above=True):
        raise InputError(
            f"The base risk ({base_risk:g}) is already above the risk that you accept ({risk:g}), so no "
            "quantile is safe."
        )
    return base_risk / risk


def risk_advice(q: float, base_risk: float | None, risk: float) -> str:
    if base_risk is None:
        return (
            f"A pick stays within a risk of {risk:g} if an unoptimised one has a risk of at most {risk * q:.3g}. "
            "Give yours with --base-risk."
        )
    least = safe_quantile(base_risk, risk)
    return (
        f"With a base risk of {base_risk:g}, a pick's risk is at most {min(base_risk / q, 1):.3g}, which is "
        f"{'within' if q >= least * (1 - 1e-9) else 'ABOVE'} "
        f"the {risk:g} that you accept. It is safe to optimise as far as the best {100 * least:.3g}%, or the "
        f"best of {int(1 / least + 1e-9)}."
    )
