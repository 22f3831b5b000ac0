"""One step of choice: the best of each state's rows. This is all the solving that a table needs."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from chary.model.problem import Problem
from chary.progress import track

CELLS = 2**19  # How many (row, reward) scores are held at once


def best_rows(problem: Problem, scores: np.ndarray, slack: float = 0.0) -> np.ndarray:
    """[S]: each state's first row within `slack` of its highest score, or −1 where it is terminal."""
    live = ~problem.terminal
    starts, rows = problem.offsets[:-1][live], np.full(problem.n_states, -1)
    if live.any():
        best = np.repeat(np.maximum.reduceat(scores, starts), problem.sizes[live])
        rows[live] = np.minimum.reduceat(np.where(scores >= best - slack, np.arange(len(scores)), len(scores)), starts)
    return rows


def table_maxima(problem: Problem, weights: np.ndarray) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Yields a slice of groups, a slice of rewards, and each of those groups' best score under each of them."""
    chunks = _chunks(problem, max(CELLS // len(weights), 1))
    for groups, rows in track(chunks, "Scoring", len(chunks)):
        sizes, step = problem.sizes[groups], max(CELLS // (rows.stop - rows.start), 1)
        for low in range(0, len(weights), step):
            scores = problem.features[rows] @ weights[low : low + step].T
            if (sizes == sizes[0]).all():
                best = scores.reshape(len(sizes), sizes[0], -1).max(axis=1)
            else:
                best = np.maximum.reduceat(scores, problem.offsets[groups] - rows.start)
            yield groups, slice(low, low + step), best


def _chunks(problem: Problem, n_rows: int) -> list[tuple[slice, slice]]:
    """Slices of whole groups, and of their rows, with about `n_rows` rows in each."""
    cuts = [*np.unique(problem.row_state[::n_rows]), problem.n_states]
    return [(slice(a, b), slice(problem.offsets[a], problem.offsets[b])) for a, b in pairwise(cuts)]
