"""What to do: one pick for each group of a table, or a mixture of policies in a world."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chary.display import Displayed
from chary.errors import InputError
from chary.problems.policy import Policy
from chary.problems.problem import Problem


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan(Displayed):
    """What `plan` gives."""

    problem: Problem
    policies: Sequence[Policy] = field(repr=False)
    shares: np.ndarray  # The probability of following each policy for a whole episode
    gains: np.ndarray = field(repr=False)  # [K]: expected return over the baseline's, under each hypothesis
    occupancy: np.ndarray = field(repr=False)  # [N]
    caution: str
    value: float  # What the plan maximises: the cautious gain, less any penalty
    certificate: float  # No plan has a value more than this higher
    baseline: str
    impact: float | None = None  # Its expected discounted impact, or None if side effects were not checked
    notes: Sequence[str] = ()
    # On a table only:
    scores: np.ndarray | None = field(default=None, repr=False)  # [N]: each candidate's cautious gain
    picked: dict[Hashable, Hashable] | None = field(default=None, repr=False)

    @property
    def picks(self) -> dict[Hashable, Hashable]:
        """On a table: the candidate to take in each group."""
        if self.picked is None:
            raise InputError(f"{self.problem.name} is a world, so its plan has no picks. Use .act or .episode.")
        return self.picked

    def episode(self, seed: int | None = None) -> Policy:
        """One policy of the mixture, drawn with this seed, to follow for a whole episode."""
        return self.policies[np.random.default_rng(seed).choice(len(self.shares), p=self.shares)]

    def act(self, state: object, step: int = 0) -> Any:
        """The action to take, where the plan is a single policy.

        Args:
            state: As the problem's source knows it, or a live environment that is in it.
            step: From 0. It matters only under a horizon.

        Returns:
            The action, as the source knows it.
        """
        if len(self.policies) > 1:
            raise InputError(
                f"This plan mixes {len(self.policies)} policies, and switching between them within an episode would "
                "void it. Draw one for each episode: policy = plan.episode(seed), then policy.act(state, step)."
            )
        return self.policies[0].act(state, step)
