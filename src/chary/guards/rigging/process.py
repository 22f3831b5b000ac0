"""A way of learning a reward from one's own history."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from chary.errors import InputError, distribution, number, whole_number

History = tuple[tuple[Any, Hashable], ...]  # Of (action, observation)
Observe = Callable[[History, Any], Mapping[Hashable, float]]
MAX_HORIZON = 5000


@dataclass(frozen=True, eq=False, repr=False)
class LearningProcess:
    """The agent acts `horizon` times in one of the `environments`, and then concludes which of K rewards is right.

    `environments` holds (prior, observe), where `observe(history, action)` maps observations to probabilities. On a
    whole history, `conclude` gives K probabilities and `rewards` K numbers. Histories of one length with the same
    `summary` are merged, so it must fix all three. `default` is a policy to repair the process with.
    """

    actions: Sequence[Hashable]
    horizon: int
    environments: Sequence[tuple[float, Observe]]
    conclude: Callable[[History], Any]
    rewards: Callable[[History], Any]
    _: KW_ONLY
    summary: Callable[[History], Hashable] | None = None
    default: Callable[[History], Any] | None = None
    reward_names: Sequence[str] = ()
    name: str = "the learning process"

    def __post_init__(self) -> None:
        try:
            actions = tuple(range(self.actions) if isinstance(self.actions, int) else self.actions)
            priors, observers = zip(*self.environments, strict=True)
            distinct = len(set(actions))
        except (TypeError, ValueError):
            raise InputError(
                "A learning process needs hashable actions, and environments as a list of (prior, observe)."
            ) from None
        if not actions or distinct < len(actions):
            raise InputError("actions must hold at least one action, and none twice.")
        if not all(map(callable, (*observers, self.conclude, self.rewards))):
            raise InputError("observe, conclude and rewards must be functions.")
        number("horizon", whole_number("horizon", self.horizon, 1), 1, MAX_HORIZON)
        chances = distribution("The environments' priors", priors, len(priors)).tolist()
        object.__setattr__(self, "actions", actions)
        object.__setattr__(self, "environments", tuple(zip(chances, observers, strict=True)))

    def __repr__(self) -> str:
        return (
            f"LearningProcess({self.name}: {len(self.actions)} actions, horizon {self.horizon}, "
            f"{len(self.environments)} environments)"
        )


def recount(history: History) -> str:
    """A history in words."""
    steps = [f"{action}" if seen in (None, "") else f"{action} → {seen}" for action, seen in history]
    return ", ".join(steps if len(steps) <= 12 else [*steps[:8], "…", *steps[-3:]]) or "the start"
