"""Optimise only so hard that no risk grows by more than a known factor (Taylor, 2016)."""

import numpy as np
from numpy.typing import ArrayLike

from chary.errors import InputError, distribution, floats, number, whole_number
from chary.problems.problem import Problem

TINY = 1e-300  # In place of a divisor of 0
ROUNDING = 1e-9  # So that a quantile which is exactly safe counts as safe


def quantilize(scores: ArrayLike, base: ArrayLike | None, q: float) -> np.ndarray:
    """Draw from the best `q` of a base distribution: the quantilizer of Taylor (2016).

    Args:
        scores: [N]. Higher is better.
        base: [N] probabilities, or None for a uniform draw.
        q: The share of the base to keep: above 0, and at most 1.

    Returns:
        [N]: the probability of each item, which is at most base/q.
    """
    scores, base = _checked(scores, base)
    return top_shares(scores, base, q, np.zeros(len(base), int))


def best_of(scores: ArrayLike, base: ArrayLike | None, n: int) -> np.ndarray:
    """Take the best of `n` draws from a base distribution. Like Taylor's (2016) quantilizer, it bounds every risk.

    Args:
        scores: [N]. Higher is better.
        base: [N] probabilities, or None for a uniform draw.
        n: The number of draws, with replacement.

    Returns:
        [N]: the probability of each item, which is at most n·base.
    """
    scores, base = _checked(scores, base)
    above, tied = _ranks(scores, base, np.zeros(len(base), int))
    draws = whole_number("n", n, 1)
    # (1 − above)ⁿ − (1 − above − tied)ⁿ, in a form that keeps tiny probabilities exact
    none_above = np.maximum(1 - above, 0) ** draws
    tied_share = np.minimum(tied / np.maximum(1 - above, TINY), 1)
    with np.errstate(divide="ignore"):
        some_tied = -np.expm1(draws * np.log1p(-tied_share))
    return base * (some_tied * none_above) / np.maximum(tied, TINY)


def top_shares(scores: np.ndarray, base: np.ndarray, q: float, groups: np.ndarray) -> np.ndarray:
    """Top-q within each of the sorted groups. The boundary and ties are split in proportion to the base."""
    q = number("q", q, 0, 1, above=True)
    above, tied = _ranks(scores, base, groups)
    shares = base * np.clip((q - above) / np.maximum(tied, TINY), 0, 1)
    return shares / np.bincount(groups, shares)[groups]


def _ranks(scores: np.ndarray, base: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each item, the base probability in its group of higher scores, and of equal ones."""
    order = np.lexsort((-scores, groups))
    sorted_groups, sorted_scores = groups[order], scores[order]
    # A level is all the items of one group that have one score.
    starts = np.append(True, (sorted_groups[1:] != sorted_groups[:-1]) | (sorted_scores[1:] != sorted_scores[:-1]))
    level = np.empty(len(order), int)
    level[order] = np.cumsum(starts) - 1
    level_group = sorted_groups[starts]
    tied = np.bincount(level, base)
    before = np.append(0, np.cumsum(tied)[:-1])
    above = before - before[np.searchsorted(level_group, level_group)]
    return above[level], tied[level]


def _checked(scores: ArrayLike, base: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    scores = floats("scores", scores)
    if scores.ndim != 1 or not len(scores) or np.isnan(scores).any():
        raise InputError("scores must be a list of numbers, with at least one and no NaN.")
    if base is None:
        base = np.full(len(scores), 1 / len(scores))
    return scores, distribution("base", base, len(scores))


def base_of(problem: Problem) -> np.ndarray:
    """[N]: a table's base probabilities, scaled to sum to 1 in each group."""
    column = problem.roles.get("base")
    base = problem.table.numbers(column) if column else np.ones(problem.n_rows)
    totals = np.bincount(problem.row_state, base)[problem.row_state]
    valid = (base >= 0) & (base < np.inf) & (totals != 0)
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"{problem.table.place(row)}: {column} is {base[row]:g}, but base probabilities are at least "
            "0, and not all 0 in a group."
        )
    return base / totals


def safe_quantile(base_risk: float, risk: float) -> float:
    """The least q that keeps a risk of `base_risk` under the base within `risk`."""
    if number("base-risk", base_risk, 0, 1, above=True) > number("risk", risk, 0, 1, above=True):
        raise InputError(
            f"The base risk ({base_risk:g}) is already above the risk that you accept ({risk:g}), so no "
            "quantile is safe."
        )
    return base_risk / risk


def risk_advice(q: float, base_risk: float | None, risk: float) -> str:
    """In words: whether drawing from the best `q` stays within `risk`."""
    if base_risk is None:
        return (
            f"A pick stays within a risk of {risk:g} if an unoptimised one has a risk of at most {risk * q:.3g}. "
            "Give yours with --base-risk."
        )
    least = safe_quantile(base_risk, risk)
    side = "within" if q >= least * (1 - ROUNDING) else "ABOVE"
    return (
        f"With a base risk of {base_risk:g}, a pick's risk is at most {min(base_risk / q, 1):.3g}, which is {side} "
        f"the {risk:g} that you accept. It is safe to optimise as far as the best {100 * least:.3g}%, or the "
        f"best of {int(1 / least + ROUNDING)}."
    )
