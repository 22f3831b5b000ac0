"""How a belief was learned."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What it takes, with the labels, to learn a belief again from only some of them."""

    signs: dict[str, int] = field(default_factory=dict)  # By term
    # For hypotheses that the user gave:
    complexities: Sequence[float] = ()
    noise: float | None = None
    ensemble: bool = False  # Whether each is a column in units of its own
    reward_spreads: Sequence[float] = ()
