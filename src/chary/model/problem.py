"""One frozen record for tables and worlds: a table of candidates is a one-step decision process."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from chary.errors import InputError
from chary.files.table import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem:
    """N rows of (state, action) over S states. In a table, groups are states and candidates are actions.

    Make one with `from_arrays`, `from_step`, `from_env`, `from_table` or `load`, which check their input.
    """

    offsets: np.ndarray  # [S+1]: state s owns rows offsets[s] to offsets[s+1]. Terminal states own none.
    row_action: np.ndarray  # [N], an index into `actions`
    transitions: csr_array  # [N,S]; each row sums to 1, but is empty in a table
    reward: np.ndarray  # [N], the known reward
    features: np.ndarray  # [S,D] if `per_state`, else [N,D]; NaN is an undefined value
    per_state: bool
    feature_names: tuple[str, ...]
    start: np.ndarray  # [S]
    discount: float
    horizon: int | None
    states: Sequence[Hashable]  # What the user calls each state in code: a number, a group id, any hashable
    actions: Sequence[Hashable]
    noop: int | None = None  # An index into `actions`
    name: str = "problem"
    about: str = ""
    state_names: Sequence[Any] | None = None  # For display, where `states` are only numbers
    action_names: Sequence[str] | None = None
    boards: Sequence[str] | None = None  # A text picture of each state
    true_reward: np.ndarray | None = None  # [N], only ever used to score a result
    locate: Callable[[Any], Hashable] | None = None  # The state of a live environment
    table: Table | None = None  # A table's own columns, in row order
    keys: Mapping[str, str] = field(default_factory=dict)  # Which columns are group, candidate, label and text
    labels: Any = None  # Labels that came with the problem
    memo: dict[str, Any] = field(default_factory=dict, init=False)  # What the solver derives from the dynamics

    def __post_init__(self) -> None:
        moves = self.transitions
        arrays = (self.offsets, self.row_action, self.reward, self.features, self.start)
        for array in (*arrays, moves.data, moves.indices, moves.indptr):
            array.flags.writeable = False

    def __repr__(self) -> str:
        size = "{:,} groups, {:,} candidates" if self.is_table else "{:,} states, {:,} rows"
        return f"Problem({self.name}: {size.format(self.n_states, self.n_rows)}, {len(self.feature_names)} features)"

    @property
    def is_table(self) -> bool:
        return self.table is not None

    @property
    def n_states(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_rows(self) -> int:
        return len(self.reward)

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

    @cached_property
    def undefined(self) -> np.ndarray:
        """[D]: which features have an undefined value."""
        return np.isnan(np.ones(len(self.features)) @ self.features)

    @cached_property
    def group_means(self) -> np.ndarray:
        """[S,D]: a table's features, averaged over each group. This is the baseline: a random pick."""
        shares = (1 / self.sizes[self.row_state], np.arange(self.n_rows), self.offsets)
        return csr_array(shares, (self.n_states, self.n_rows)) @ self.features

    def with_rewards(self, **changes: Any) -> Problem:
        """The same dynamics with another reward or other features, keeping the solver's preparation."""
        other = replace(self, **changes)
        if other.discount == self.discount:
            other.__dict__["memo"] = self.memo
        return other

    def with_only(self, reward: np.ndarray, *, finite: bool = False) -> Problem:
        """The same dynamics with this reward and no features.

        `finite` adds a slight discount where nothing else bounds returns.
        """
        discount = 0.999 if finite and self.discount == 1 and self.horizon is None else self.discount
        return self.with_rewards(
            reward=reward, features=np.zeros((self.n_states, 0)), per_state=True, feature_names=(), discount=discount
        )

    def successors(self, row: int) -> list[tuple[int, float]]:
        entries = slice(self.transitions.indptr[row], self.transitions.indptr[row + 1])
        return list(
            zip(self.transitions.indices[entries].tolist(), self.transitions.data[entries].tolist(), strict=True)
        )

    def after(self, row: int, luck: float) -> int:
        """The state that a row leads to, given a number drawn uniformly from 0 to 1."""
        for state, chance in (outcomes := self.successors(row)):
            if (luck := luck - chance) < 0:
                return state
        return outcomes[-1][0]

    def row_features(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.features[self.row_state[rows] if self.per_state else rows]

    def row_rewards(self, weights: np.ndarray) -> np.ndarray:
        """[N]: the known reward plus the features under one vector of weights."""
        used = np.flatnonzero(weights)
        learned = self.features @ weights if len(used) == len(weights) else self.features[:, used] @ weights[used]
        return self.reward + (learned[self.row_state] if self.per_state else learned)

    def feature_totals(self, occupancy: np.ndarray) -> np.ndarray:
        """[1+D]: the known return, then the total of each feature, under an occupancy of the rows."""
        visits = np.bincount(self.row_state, occupancy, self.n_states) if self.per_state else occupancy
        return np.concatenate([[occupancy @ self.reward], visits @ self.features])

    def state_name(self, state: int) -> str:
        return str((self.state_names or self.states)[state])

    def action_name(self, action: int) -> str:
        return str((self.action_names or self.actions)[action])

    def row_id(self, row: int) -> tuple[str, str]:
        return self.state_name(self.row_state[row]), self.action_name(self.row_action[row])

    def row_name(self, row: int) -> str:
        return ("group {}, candidate {}" if self.is_table else "state {}, action {}").format(*self.row_id(row))

    def path_name(self, rows: Sequence[int]) -> str:
        """Where a path starts, and its actions."""
        runs = [(name, len(list(same))) for name, same in groupby(self.row_id(row)[1] for row in rows)]
        words = [name + f" ×{count}" * (count > 1) for name, count in runs[:40]] + ["…"] * (len(runs) > 40)
        return f"From state {self.row_id(rows[0])[0]}: {', '.join(words)}" if len(rows) else "Nothing to do"

    def situation_name(self, row: int) -> str:
        """A row's name, as far as its features depend on it."""
        return f"state {self.row_id(row)[0]}" if self.per_state else self.row_name(row)

    def find_state(self, state: Any) -> int | None:
        """The number of a state, given as the user knows it, or as a live environment that is in it."""
        if self.locate is not None and hasattr(state, "unwrapped"):
            state = self.locate(state)
        try:
            if isinstance(self.states, range) and not isinstance(state, str):
                return self.states.index(int(state) if isinstance(state, np.integer) else state)
            return self._state_numbers[state]
        except (KeyError, TypeError, ValueError):
            return None

    def state_index(self, state: Any) -> int:
        if (number := self.find_state(state)) is None:
            copied = self.locate is not None and not isinstance(self.states, range) and not hasattr(state, "unwrapped")
            raise InputError(
                f"{self.name} has no state {state!r}." + " Pass the environment itself, not its observation." * copied
            )
        return number

    def find_row(self, state: str, action: str) -> int | None:
        """The row with these names, if there is one."""
        number = self._named_states.get(_composed(state))
        if number is None:
            return None
        if number not in self._named_rows:
            rows = range(self.offsets[number], self.offsets[number + 1])
            self._named_rows[number] = {_composed(self.action_name(self.row_action[row])): row for row in rows}
        return self._named_rows[number].get(_composed(action))

    @cached_property
    def _named_rows(self) -> dict[int, dict[str, int]]:
        return {}

    @cached_property
    def _named_states(self) -> dict[str, int]:
        return {_composed(self.state_name(number)): int(number) for number in np.argsort(~self.terminal, kind="stable")}

    @cached_property
    def _state_numbers(self) -> dict[Hashable, int]:
        return self._named_states | {
            self.states[number]: int(number)
            for number in np.argsort(~self.terminal, kind="stable")  # Live ones win.
        }


def require_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise InputError(
            f"problem must be a Problem, not {type(problem).__name__}. Make one with `load` or `from_table`."
        )


def _composed(name: str) -> str:
    """An accent may be saved as one character or as two."""
    return unicodedata.normalize("NFC", name)
