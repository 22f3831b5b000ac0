"""What the solver works on: a decision process as plain arrays, with no names."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from chary.errors import InputError


class Rows:
    """N rows of (state, action) over S states. State s owns rows offsets[s] to offsets[s+1]; a terminal one, none."""

    def __init__(self, offsets: np.ndarray) -> None:
        offsets.flags.writeable = False
        self.offsets = offsets
        self.n_states = len(offsets) - 1
        self.n_rows = int(offsets[-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        """[S]: how many rows each state owns."""
        return np.diff(self.offsets)

    @cached_property
    def terminal(self) -> np.ndarray:
        return self.sizes == 0

    @cached_property
    def row_state(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_states, dtype=np.int32), self.sizes)


class Dynamics(Rows):
    """Rows, and where each leads.

    This is the solver's handle on a world, not a record: `prepared` keeps the orderings that the solver derives from
    it, so that every reward on the same dynamics shares them.
    """

    def __init__(
        self,
        offsets: np.ndarray,
        transitions: csr_array,
        start: np.ndarray,
        discount: float,
        horizon: int | None = None,
        noop: int | None = None,
    ) -> None:
        super().__init__(offsets)
        for array in (start, transitions.data, transitions.indices, transitions.indptr):
            array.flags.writeable = False
        self.transitions = transitions  # [N,S]; each row sums to 1
        self.start = start  # [S]
        self.discount = discount
        self.horizon = horizon
        self.noop = noop  # Where the action that does nothing stands among each state's rows
        self.prepared: dict[str, Any] = {}

    def changed(self, **changes: Any) -> "Dynamics":
        """A copy with some of the constructor's arguments replaced, and nothing prepared."""
        names = ("offsets", "transitions", "start", "discount", "horizon", "noop")
        return Dynamics(**{name: getattr(self, name) for name in names} | changes)


class LinearRewards(NamedTuple):
    """The family of rewards `known + features @ weights`."""

    known: np.ndarray  # [N]
    features: np.ndarray  # [S,D] if `per_state`, else [N,D]
    per_state: bool

    def by_row(self, rows: Rows, weights: np.ndarray) -> np.ndarray:
        """[N]: the reward under one vector of weights. A feature of no weight may be undefined."""
        used = np.flatnonzero(weights)
        learned = self.features @ weights if len(used) == len(weights) else self.features[:, used] @ weights[used]
        return self.known + (learned[rows.row_state] if self.per_state else learned)


class Unsolvable(InputError):
    """The solver knows only numbers. Its caller fills `{world}`, `{state}` or `{row}` in the template with a name."""

    def __init__(self, template: str, state: int = 0, row: int = 0) -> None:
        super().__init__(template, state, row)
        self.template = template
        self.state = state
        self.row = row

    def __str__(self) -> str:
        return self.template.format(world="This world", state=self.state, row=f"row {self.row}")
