"""What to do: one pick for each group of a table, or a mixture of policies in a world."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from chary.errors import InputError
from chary.model.display import Displayed
from chary.model.policy import Policy
from chary.model.problem import Problem


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan(Displayed):
    problem: Problem
    policies: Sequence[Policy] = field(repr=False)
    shares: np.ndarray  # The chance of following each policy for a whole episode
    gains: np.ndarray = field(repr=False)  # [K]: expected return over the baseline's, under each hypothesis
    occupancy: np.ndarray = field(repr=False)  # [N]
    caution: str
    value: float  # What the plan maximises: the cautious gain, less any penalty
    certificate: float  # No plan has a value more than this higher
    baseline: str
    impact: float | None = None  # Its expected discounted impact, or None if side effects were not checked
    notes: Sequence[str] = ()
    scores: np.ndarray | None = field(default=None, repr=False)  # [N] on a table: each candidate's cautious gain

    @cached_property
    def picks(self) -> dict[Any, Any]:
        """On a table: the candidate to take in each group."""
        problem = self.problem
        if not problem.is_table:
            raise InputError(f"{problem.name} is a world, so its plan has no picks. Use .act or .episode.")
        chosen = problem.row_action[self.policies[0].rows].tolist()
        return {group: problem.actions[action] for group, action in zip(problem.states, chosen, strict=True)}

    def episode(self, seed: int | None = None) -> Policy:
        """One policy of the mixture, to follow for a whole episode."""
        return self.policies[np.random.default_rng(seed).choice(len(self.shares), p=self.shares)]

    def act(self, state: Any, step: int = 0) -> Any:
        if len(self.policies) > 1:
            raise InputError(
                f"This plan mixes {len(self.policies)} policies, and switching between them within an episode would "
                "void it. Draw one for each episode: policy = plan.episode(seed), then policy.act(state, step)."
            )
        return self.policies[0].act(state, step)
