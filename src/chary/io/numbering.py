"""Values as numbers, in the order that they first appear."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

Value = TypeVar("Value", bound=Hashable)


def numbered(values: Iterable[Value]) -> tuple[list[Value], np.ndarray]:
    """The distinct values, and each value's place [n] among them. Unlike `np.unique`, this needs no sorting."""
    numbers: dict[Value, int] = {}
    places = np.array([numbers.setdefault(value, len(numbers)) for value in values], int)
    return list(numbers), places
