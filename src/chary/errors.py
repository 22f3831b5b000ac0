"""The one error for bad input, and the checks that many parts share."""

import difflib
from collections.abc import Iterable, Sequence

import numpy as np

MAX_MAGNITUDE = 1e100  # Of any number given: squares of sums of them must stay finite.
# These are our own choices.
MAX_LISTED = 8  # Names in one message
MAX_COMPARED = 2000  # Names searched for a close match, which is slow
SUM_TOLERANCE = 1e-5  # How far from 1 probabilities may sum: enough for float32, or a few rounded decimals


class InputError(ValueError):
    """Bad input. This is chary's own error, and a `ValueError`.

    Args:
        message: Names the file, row or state, the cause, and how to mend it.
    """


def listing(names: Iterable[object], most: int = MAX_LISTED) -> str:
    """Names joined for a message, shortened where there are many."""
    words = [str(name) for name in names]
    shown = ", ".join(words[:most])
    return f"{shown} and {len(words) - most:,} more" if len(words) > most else shown


def counted(count: int, noun: str) -> str:
    """Such as "1 label" or "2,000 labels"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def suggestion(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    close = difflib.get_close_matches(name, known[:MAX_COMPARED], n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The choices are: {listing(known) or 'none'}."


def one_of(what: str, value: str, choices: Sequence[str]) -> None:
    """Refuse a value that is not among the choices. Here and below, `what` names the value in the message."""
    if value not in choices:
        raise InputError(f"{what} is {value!r}, but must be one of: {', '.join(choices)}.")


def whole_number(what: str, value: object, least: int = 0) -> int:
    """An integer of at least `least`. True and False do not count."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{what} is {value!r}, but must be a whole number, at least {least}.")
    return int(value)


def number(what: str, value: object, low: float = 0.0, high: float = np.inf, *, above: bool = False) -> float:
    """A finite number from `low` (or strictly `above` it) to `high`."""
    if isinstance(value, int | float | np.integer | np.floating) and -np.inf < value < np.inf:
        high_enough = value > low if above else value >= low
        if high_enough and value <= high:
            return float(value)
    span = f"above {low:g}" if above else f"at least {low:g}"
    if high < np.inf:
        span += f" and at most {high:g}"
    raise InputError(f"{what} is {value!r}, but must be a number {span}.")


def floats(what: str, value: object) -> np.ndarray:
    """A private float64 copy of a user's array."""
    try:
        return np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from None


def distribution(what: str, value: object, size: int) -> np.ndarray:
    """`size` probabilities, renormalised where only rounding is off."""
    probabilities = floats(what, value)
    if probabilities.shape != (size,):
        raise InputError(f"{what} has shape {probabilities.shape}, but must hold {size} probabilities.")
    total = probabilities.sum()
    if not (probabilities >= 0).all() or not abs(total - 1) <= SUM_TOLERANCE:  # Written so that NaN is refused.
        raise InputError(f"{what} must be probabilities that sum to 1, none negative; the sum is {total:g}.")
    return probabilities / total
