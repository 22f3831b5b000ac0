"""What a person said, tied to the items that they said it about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """L labels on n items, which are candidates or situations.

    A rating says that `design[l] @ reward` is about `values[l]`. A comparison says that it is positive: its row of the
    design holds the winner less the loser, each an item or the discounted steps of a trajectory.
    """

    ids: Sequence[tuple[str, str] | None]  # [n]: group and candidate, or state and action; None for a bare situation
    features: np.ndarray  # [n,D]. In a belief's evidence these are its terms.
    design: sparse.csr_array  # [L,n]
    values: np.ndarray  # [L], NaN for a comparison
    weights: np.ndarray  # [L]
    rounds: np.ndarray  # [L]: which batch each label came in, from 0 for the oldest
    wordings: np.ndarray  # [L] strings: how each was asked, where that was recorded
    texts: Sequence[str] = ()  # [n], where the problem has a text column

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Labels({self.rated.sum()} ratings, {(~self.rated).sum()} comparisons)"

    @property
    def rated(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def take(self, chosen: np.ndarray) -> "Labels":
        """Some of the labels, on the same items."""
        parts = {name: getattr(self, name)[chosen] for name in ("design", "values", "weights", "rounds", "wordings")}
        return replace(self, **parts)
