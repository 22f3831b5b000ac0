"""A way of learning a reward from one's own history."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike

from chary.errors import InputError, distribution, number, whole_number

# An action is of the user's own type, which their functions may rely on.
History = tuple[tuple[Any, Hashable], ...]  # Of (action, observation)
Observe = Callable[[History, Any], Mapping[Hashable, float]]
# These are our own choices.
MAX_HORIZON = 5000  # Each history is kept whole, so even one path takes time that grows with its square.
MAX_RECOUNTED = 12  # A longer history is told by its first and last steps.
FIRST_STEPS, LAST_STEPS = 8, 3


@dataclass(frozen=True, eq=False, repr=False)
class LearningProcess:
    """The agent acts `horizon` times in one of the `environments`, and then concludes which of K rewards is right.

    The idea is Stuart Armstrong's, from his essay on biased reward learning. A history is a tuple of (action,
    observation) pairs.

    Args:
        actions: Distinct, hashable values, or how many there are.
        horizon: The number of steps.
        environments: Pairs of (prior, observe), where `observe(history, action)` maps observations to probabilities.
        conclude: From a whole history to the probability of each of the K rewards.
        rewards: From a whole history to what each of the K rewards pays for it.
        summary: Histories of one length with the same summary are merged. It must fix what `observe`, `conclude`,
            `rewards` and any default policy give.
        default: From a history to an action: the policy that `repair` uses unless given another.
        reward_names: K names, for reports.
        name: For reports and messages.
    """

    actions: Sequence[Hashable]
    horizon: int
    environments: Sequence[tuple[float, Observe]]
    conclude: Callable[[History], ArrayLike]
    rewards: Callable[[History], ArrayLike]
    _: KW_ONLY
    summary: Callable[[History], Hashable] | None = None
    default: Callable[[History], Hashable] | None = None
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
        probabilities = distribution("The environments' priors", priors, len(priors)).tolist()
        object.__setattr__(self, "actions", actions)
        object.__setattr__(self, "environments", tuple(zip(probabilities, observers, strict=True)))

    def __repr__(self) -> str:
        return (
            f"LearningProcess({self.name}: {len(self.actions)} actions, horizon {self.horizon}, "
            f"{len(self.environments)} environments)"
        )


def recount(history: History) -> str:
    """A history in words."""
    steps = [f"{action}" if seen in (None, "") else f"{action} → {seen}" for action, seen in history]
    if len(steps) > MAX_RECOUNTED:
        steps = [*steps[:FIRST_STEPS], "…", *steps[-LAST_STEPS:]]
    return ", ".join(steps) or "the start"
