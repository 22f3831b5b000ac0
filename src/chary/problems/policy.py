"""One deterministic way to act."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from chary.errors import InputError, whole_number
from chary.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class Policy:
    """The action to take in each state, which may depend on the step. Calling it is the same as `act`."""

    problem: Problem = field(repr=False)
    rows: np.ndarray  # [S], or [H,S] under a horizon: the row to take, and −1 in terminal states
    loop: int | None = None  # Rows [T,S] with no horizon: after the last step, time goes on from this one

    def act(self, state: object, step: int = 0) -> Hashable:
        """What to do in a state.

        Args:
            state: As the problem's source knows it, or a live environment that is in it.
            step: How many steps the episode has had. It matters only to a policy that depends on the step.

        Returns:
            The action, as the problem's source knows it.
        """
        number = self.problem.state_index(state)
        if self.rows.ndim == 2:
            whole_number("step", step)
            if step >= len(self.rows) and self.loop is None:
                raise InputError(f"step is {step}, but the horizon is {len(self.rows)}: steps count from 0.")
        if self.problem.terminal[number]:
            raise InputError(f"State {self.problem.names.state(number)} is terminal: the episode is over.")
        return self.problem.actions[self.problem.row_action[self.row(number, step)]]

    __call__ = act

    def row(self, state: int, step: int) -> int:
        """The row to take in the state with this number. Unlike `act`, it checks nothing."""
        if self.loop is not None and step >= len(self.rows):
            step = self.loop + (step - self.loop) % (len(self.rows) - self.loop)
        return int(self.rows[step, state] if self.rows.ndim == 2 else self.rows[state])
