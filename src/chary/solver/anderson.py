"""Anderson acceleration in each lane: mix the last few results so that their residuals nearly cancel."""

from typing import Any

from numba import njit

from chary.solver.lanes import load, magnitude, store, where_above

MEMORY = 5
TILE = 16
SMALL = 2 * MEMORY * MEMORY + MEMORY  # Vectors of room: the residuals' products, a copy to eliminate, and the mix


@njit(nogil=True, _nrt=False)
def extrapolate(values: Any, history: Any, small: Any, low: int, high: int, turn: int, zero: Any) -> None:
    """End a turn of sweeps, and note the values that the next starts from. Turn −1 only takes that note.

    `history` holds the last residuals, then the last results.
    """
    room, slot, count = history.shape[1], turn % MEMORY, min(turn + 1, MEMORY)
    residuals, results, following = slot * room - low, (MEMORY + slot) * room - low, (turn + 1) % MEMORY * room - low
    if count:
        for other in range(count):
            store(small, slot * MEMORY + other, zero)
        for begin in range(low, high, TILE):
            end = min(begin + TILE, high)
            for place in range(begin, end):
                value = load(values, place, zero)
                store(history, results + place, value)
                store(history, residuals + place, value - load(history, residuals + place, zero))
            for other in range(count):
                total = zero
                for place in range(begin, end):
                    total = total + load(history, residuals + place, zero) * load(
                        history, other * room - low + place, zero
                    )
                total = total + load(small, slot * MEMORY + other, zero)
                store(small, slot * MEMORY + other, total)
                store(small, other * MEMORY + slot, total)
        _weigh(small, count, zero)
    for place in range(low, high):
        latest = total = load(values, place, zero)
        for other in range(MEMORY):
            if other < count:
                step = load(history, (MEMORY + other) * room - low + place, zero) - latest
                total = total + step * load(small, 2 * MEMORY * MEMORY + other, zero)
        store(values, place, total)
        store(history, following + place, total)


@njit(nogil=True, _nrt=False)
def _weigh(small: Any, count: int, zero: Any) -> None:
    """Solve products @ mix = 1, and scale the mix to sum to 1. A lane where that fails keeps its latest result."""
    copy, mix = MEMORY * MEMORY, 2 * MEMORY * MEMORY
    for i in range(count):
        store(small, mix + i, zero + 1.0)
        for j in range(count):
            store(small, copy + i * MEMORY + j, load(small, i * MEMORY + j, zero) * (1 + 1e-10 * (i == j)))
    for i in range(count):
        for other in range(count):
            if other != i:
                factor = load(small, copy + other * MEMORY + i, zero) / load(small, copy + i * MEMORY + i, zero)
                store(small, mix + other, load(small, mix + other, zero) - factor * load(small, mix + i, zero))
                for j in range(count):
                    cell = copy + other * MEMORY + j
                    store(small, cell, load(small, cell, zero) - factor * load(small, copy + i * MEMORY + j, zero))
    total = zero
    for i in range(count):
        store(small, mix + i, load(small, mix + i, zero) / load(small, copy + i * MEMORY + i, zero))
        total = total + load(small, mix + i, zero)
    for i in range(count):
        share = load(small, mix + i, zero) / total
        store(small, mix + i, where_above(1e6, magnitude(share), share, 0.0))
