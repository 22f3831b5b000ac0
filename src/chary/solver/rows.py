"""One step of choice: the best of each state's rows. This is all the solving that a table needs."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from chary.progress import track
from chary.solver.dynamics import Rows

CELLS = 2**19  # How many (row, reward) scores are held at once: 4 MB, which stays in the cache


def best_rows(rows: Rows, scores: np.ndarray, slack: float = 0.0) -> np.ndarray:
    """[S]: each state's first row within `slack` of its highest score, or −1 where it is terminal."""
    live = ~rows.terminal
    chosen = np.full(rows.n_states, -1)
    if live.any():
        starts = rows.offsets[:-1][live]
        highest = np.repeat(np.maximum.reduceat(scores, starts), rows.sizes[live])
        contenders = np.where(scores >= highest - slack, np.arange(len(scores)), len(scores))
        chosen[live] = np.minimum.reduceat(contenders, starts)
    return chosen


def group_maxima(rows: Rows, features: np.ndarray, weights: np.ndarray) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Yields a slice of groups, a slice of rewards, and each of those groups' best score under each of them."""
    chunks = _chunks(rows, max(CELLS // len(weights), 1))
    for groups, part in track(chunks, "Scoring", len(chunks)):
        sizes = rows.sizes[groups]
        step = max(CELLS // (part.stop - part.start), 1)
        for low in range(0, len(weights), step):
            scores = features[part] @ weights[low : low + step].T
            if (sizes == sizes[0]).all():
                best = scores.reshape(len(sizes), sizes[0], -1).max(axis=1)
            else:
                best = np.maximum.reduceat(scores, rows.offsets[groups] - part.start)
            yield groups, slice(low, low + step), best


def _chunks(rows: Rows, size: int) -> list[tuple[slice, slice]]:
    """Slices of whole groups, and of their rows, with about `size` rows in each."""
    edges = [*np.unique(rows.row_state[::size]), rows.n_states]
    return [(slice(a, b), slice(rows.offsets[a], rows.offsets[b])) for a, b in pairwise(edges)]
