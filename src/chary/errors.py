"""The one error for bad input, and the checks that many parts share."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

MAX_MAGNITUDE = 1e100  # Of any number given: squares of sums of them must stay finite.


class InputError(ValueError):
    """Bad input. The message names the file, row or state, the cause and the mend."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names joined for a message, cut short where there are many."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def counted(count: int, noun: str) -> str:
    """Such as "1 label" or "2,000 labels"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def suggestion(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    close = difflib.get_close_matches(name, known[:2000], n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The choices are: {listing(known) or 'none'}."


def one_of(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{what} is {value!r}, but must be one of: {', '.join(choices)}.")


def whole_number(what: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{what} is {value!r}, but must be a whole number, at least {least}.")
    return int(value)


def number(what: str, value: Any, low: float = 0.0, high: float = np.inf, *, above: bool = False) -> float:
    """A finite number from `low` (or strictly `above` it) to `high`."""
    real = isinstance(value, int | float | np.integer | np.floating) and np.isfinite(value)
    if not real or not low <= value <= high or (above and value == low):
        span = f"{'above' if above else 'at least'} {low:g}" + (f" and at most {high:g}" if high < np.inf else "")
        raise InputError(f"{what} is {value!r}, but must be a number {span}.")
    return float(value)


def floats(what: str, value: Any) -> np.ndarray:
    """A private float64 copy of a user's array."""
    try:
        return np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from None


def distribution(what: str, value: Any, size: int) -> np.ndarray:
    """`size` probabilities, renormalised where only rounding is off."""
    chances = floats(what, value)
    if chances.shape != (size,):
        raise InputError(f"{what} has shape {chances.shape}, but must hold {size} probabilities.")
    if not (chances >= 0).all() or not abs(chances.sum() - 1) <= 1e-5:
        raise InputError(f"{what} must be probabilities that sum to 1, none negative; the sum is {chances.sum():g}.")
    return chances / chances.sum()
