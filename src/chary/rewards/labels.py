"""What raters said, tied to the items that they said it about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy import sparse

from chary.errors import counted


class Kind(IntEnum):
    """What a label says of `design[l] @ reward`. Each kind has its likelihood in `likelihoods.py`."""

    RATING = 0  # It is about `values[l]`.
    COMPARISON = 1  # It is positive: the design holds the winner less the loser. The value is 1.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Labels:
    """L labels on n items, which are candidates or situations.

    A label's row of the design picks one item, or subtracts one side from another. A side is an item, or the discounted
    steps of a trajectory.
    """

    ids: Sequence[tuple[str, str] | None]  # [n]: group and candidate, or state and action; None for a bare situation
    features: np.ndarray  # [n,D]. In a belief's evidence these are its terms.
    texts: Sequence[str] = ()  # [n], where the problem has a text column
    design: sparse.csr_array  # [L,n]
    kinds: np.ndarray  # [L]
    values: np.ndarray  # [L]
    weights: np.ndarray  # [L]
    rounds: np.ndarray  # [L]: which batch each label came in, from 0 for the oldest
    wordings: np.ndarray  # [L] strings: how each was asked, where that was recorded

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Labels({', '.join(self.tally())})"

    @property
    def rated(self) -> np.ndarray:
        """[L]: which labels give one item's own value, as against a difference between two sides."""
        return self.kinds == Kind.RATING

    @property
    def mostly_rated(self) -> bool:
        return bool(2 * self.rated.sum() >= len(self))

    def tally(self) -> list[str]:
        """Such as ["40 ratings", "1 comparison"]."""
        counts = np.bincount(self.kinds, minlength=len(Kind))
        return [counted(int(counts[kind]), kind.name.lower()) for kind in Kind if counts[kind]]

    def take(self, chosen: np.ndarray) -> "Labels":
        """Some of the labels, on the same items."""
        names = ("design", "kinds", "values", "weights", "rounds", "wordings")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def questions(self, rng: np.random.Generator) -> np.ndarray:
        """[L]: a number that labels share if they are about the same items. The numbers are in random order."""
        return np.unique(abs(self.design) @ rng.random(len(self.ids)), return_inverse=True)[1]
