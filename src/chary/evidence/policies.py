"""Policies as probabilities over a table's rows: [P,N], with each policy's summing to 1. Groups count equally."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special


class Ranks(NamedTuple):
    """Where each row stands in its group, by score."""

    below: np.ndarray  # [N]: how many rows score less
    tied: np.ndarray  # [N]: how many score the same, itself included
    size: np.ndarray  # [N]: how many the group has
    n_groups: int

    @property
    def percentile(self) -> np.ndarray:
        return (self.below + self.tied / 2) / self.size


def ranks(scores: np.ndarray, groups: np.ndarray) -> Ranks:
    """`groups` [N] rises from 0 with no number left out. An undefined score ranks last."""
    scores = np.where(np.isnan(scores), -np.inf, scores)
    sizes = np.bincount(groups)
    firsts = np.cumsum(sizes) - sizes
    if (sizes == sizes[0]).all():  # Many short sorts are far quicker than one long one.
        order = (np.argsort(scores.reshape(len(sizes), -1), axis=1) + firsts[:, None]).ravel()
    else:
        order = np.lexsort((scores, groups))
    ordered = scores[order]
    is_new = np.append(True, ordered[1:] != ordered[:-1])
    is_new[firsts] = True
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=len(scores))
    below, tied = np.empty((2, len(scores)), int)
    below[order] = np.repeat(starts, lengths) - firsts[groups]
    tied[order] = np.repeat(lengths, lengths)
    return Ranks(below, tied, sizes[groups], len(sizes))


def best_of_n(standing: Ranks, ns: Sequence[int]) -> sparse.csr_array:
    """Draw n rows of a group without replacement (or all, if it has fewer), and take the best. Ties split evenly."""
    base = int(standing.size.max()) + 1
    # Few rows differ in all three numbers, so each probability is worked out once.
    _, first, kind = np.unique(
        (standing.size * base + standing.below) * base + standing.tied, return_index=True, return_inverse=True
    )
    below, tied, size = standing.below[first], standing.tied[first], standing.size[first]
    policies = []
    for n in ns:
        drawn = np.minimum(n, size)
        wins = _all_among(below + tied, size, drawn) - _all_among(below, size, drawn)
        policies.append(sparse.csr_array((wins / tied / standing.n_groups)[None, kind]))
    return sparse.vstack(policies, format="csr")


def _all_among(some: np.ndarray, size: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """C(some, drawn) / C(size, drawn): the probability that every draw falls among `some` of the rows."""
    room = np.maximum(some, drawn)
    logs = special.gammaln([room + 1, room - drawn + 1, size + 1, size - drawn + 1])
    return np.where(some >= drawn, np.exp((logs[0] - logs[2]) - (logs[1] - logs[3])), 0.0)


def by_level(levels: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """One policy for each level, from 0: a random group among those that have it, then a random row of that level."""
    n_groups = int(groups.max()) + 1
    cells, cell, sizes = np.unique(levels.astype(np.int64) * n_groups + groups, return_inverse=True, return_counts=True)
    groups_per_level = np.bincount(cells // n_groups)
    shares = 1 / (sizes[cell] * groups_per_level[levels])
    return sparse.csr_array((shares, (levels, np.arange(len(levels)))))


def doubling(largest: int) -> list[int]:
    """1, 2, 4, ..., and then `largest` itself."""
    return [*(2**power for power in range((largest - 1).bit_length())), largest]


def kl_of_best_of(n: np.ndarray) -> np.ndarray:
    """The usual bound, in nats, on best-of-n's divergence from the base policy: log n − (n − 1)/n."""
    return np.log(n) - (n - 1) / n
