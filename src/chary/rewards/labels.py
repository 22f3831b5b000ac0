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
    BINARY = 2  # It is the probability of a pass. The value is 1 for a pass, and 0 for a fail.
    TIE = 3  # It is about 0: the design holds one side less the other. The value is 0.


NOUNS = {Kind.RATING: "rating", Kind.COMPARISON: "comparison", Kind.BINARY: "pass-or-fail label", Kind.TIE: "tie"}
PER_LABEL = ("design", "kinds", "values", "weights", "rounds", "wordings", "raters", "probabilities")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Labels:
    """L labels on n items, which are candidates or situations.

    A label's row of the design picks one item, or subtracts one side from another. A side is an item, or the discounted
    steps of a trajectory.
    """

    ids: Sequence[tuple[str, str] | None]  # [n]: group and candidate, or state and action; None for a bare situation
    features: np.ndarray  # [n,D]. In a belief's evidence these are its terms.
    texts: Sequence[str] = ()  # [n], where the problem has a text column
    rows: np.ndarray  # [n]: each item's row in the problem that the labels were read for, or −1
    groups: np.ndarray  # [n]: a number that candidates of one group share. Any other item has one of its own.
    contexts: np.ndarray  # [n,T]: the mean terms of each item's whole group; or [n,0] where there are no groups
    design: sparse.csr_array  # [L,n]
    kinds: np.ndarray  # [L]
    values: np.ndarray  # [L]
    weights: np.ndarray  # [L]
    rounds: np.ndarray  # [L]: which batch each label came in, from 0 for the oldest
    wordings: np.ndarray  # [L] strings: how each was asked, where that was recorded
    raters: np.ndarray  # [L] strings: who gave each, where that was recorded
    probabilities: np.ndarray  # [L]: of being drawn; 0 if it was chosen on purpose, and NaN if that is not known
    skipped: Sequence[tuple[str, str]] = ()  # The ids of rows that were drawn to be rated, and left blank

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Labels({', '.join(self.tally())})"

    @property
    def rated(self) -> np.ndarray:
        """[L]: which labels give one item's own value, as against a difference between two sides."""
        return (self.kinds == Kind.RATING) | (self.kinds == Kind.BINARY)

    @property
    def chosen(self) -> np.ndarray:
        """[L]: which labels chary asked for because of what they would teach. Those measure nothing."""
        return self.probabilities == 0

    @property
    def items(self) -> np.ndarray:
        """[L]: each label's first item, which for a rating is its only one."""
        return self.design.indices[self.design.indptr[:-1]]

    @property
    def mostly_rated(self) -> bool:
        return bool(2 * self.rated.sum() >= len(self))

    def tally(self) -> list[str]:
        """Such as ["40 ratings", "1 comparison"]."""
        counts = np.bincount(self.kinds, minlength=len(Kind))
        return [counted(int(counts[kind]), NOUNS[kind]) for kind in Kind if counts[kind]]

    def take(self, chosen: np.ndarray) -> "Labels":
        """Some of the labels, on the same items."""
        return replace(self, **{name: getattr(self, name)[chosen] for name in PER_LABEL})

    def compact(self) -> "Labels":
        """The same labels, without the items that none of them is about."""
        kept = np.unique(self.design.indices)
        return replace(self._on_items(kept), design=self.design[:, kept])

    def _on_items(self, items: np.ndarray) -> "Labels":
        """With a design that no longer fits."""
        return replace(
            self,
            ids=[self.ids[at] for at in items],
            texts=[self.texts[at] for at in items] if self.texts else (),
            **{name: getattr(self, name)[items] for name in ("features", "rows", "groups", "contexts")},
        )

    def spread_out(self) -> "Labels":
        """The same labels, each with its own copy of its items."""
        design = self.design
        return replace(
            self._on_items(design.indices),
            design=sparse.csr_array((design.data, np.arange(design.nnz), design.indptr), (len(self), design.nnz)),
            groups=np.repeat(self.groups[self.items], np.diff(design.indptr)),
        )

    def on_terms(self, terms: list[int]) -> "Labels":
        return replace(self, features=self.features[:, terms])

    def questions(self) -> np.ndarray:
        """[L]: a number, from 0, that labels share if they are about the same items."""
        marks = np.random.default_rng(0).random(len(self.ids))
        return np.unique(abs(self.design) @ marks, return_inverse=True)[1]
