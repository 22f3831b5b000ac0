"""Whether a learning process can be rigged or influenced, and its repair."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chary.display import Displayed
from chary.errors import InputError
from chary.guards.rigging.counterfactual import Counterfactual
from chary.guards.rigging.dominance import Sacrifice, sacrifices
from chary.guards.rigging.process import History, LearningProcess, recount
from chary.guards.rigging.residual import residual
from chary.guards.rigging.tree import Tree
from chary.guards.rigging.unrolling import unroll
from chary.guards.rigging.witness import Witness
from chary.solver.blocks import solve_world

# Below these, a difference is taken for rounding. They are our own choices.
GAP_ROUNDING = 1e-9
RESIDUAL_ROUNDING = 1e-7  # Looser, because it comes from a linear program
TIE = 1e-12  # Of histories whose ranges are this close, the earliest is named.


@dataclass(frozen=True, eq=False)
class Rigging(Displayed):
    """What `rigging` gives. Each policy reads as a sentence with `str`, and gives its action when called on a history.

    Attributes:
        names: Of the K rewards.
        low: [K]: the least expected probability of each reward, over all policies.
        high: [K]: the most.
        lowering: The policies that reach `low`.
        raising: The policies that reach `high`.
        local_gap: The widest such range from any possible history. Seen from the start, a rare one would hide.
        local_history: Where that is.
        residual: How far the conclusions are from any that depend only on facts about the environment.
        value: What the agent's best policy expects of the reward that it will conclude.
        policy: That policy.
        sacrifices: The first few histories from which it is strictly dominated.
    """

    names: Sequence[str]
    low: np.ndarray
    high: np.ndarray
    lowering: Sequence[Witness]
    raising: Sequence[Witness]
    local_gap: float
    local_history: History
    residual: float
    value: float
    policy: Witness
    sacrifices: Sequence[Sacrifice]

    @property
    def riggable(self) -> bool:
        """Whether, from some possible history, the agent can change what it expects to conclude."""
        return self.local_gap > GAP_ROUNDING

    @property
    def influenceable(self) -> bool:
        """Whether the agent's choices, and not only facts about the environment, decide what it concludes."""
        return self.riggable or self.residual > RESIDUAL_ROUNDING

    @property
    def dominating(self) -> Witness | None:
        """A policy that does better for certain, on every reward, from the start."""
        if self.sacrifices and not self.sacrifices[0].history:
            return self.sacrifices[0].better
        return None

    @property
    def dominated(self) -> bool:
        """Whether there is a `dominating` policy."""
        return self.dominating is not None

    def to_dict(self) -> dict[str, object]:
        """The result as `--json` prints it.

        Returns:
            The attributes and properties by name, with histories in words but policies still as objects.
        """
        return {
            "names": self.names,
            "low": self.low,
            "high": self.high,
            "riggable": self.riggable,
            "influenceable": self.influenceable,
            "dominated": self.dominated,
            "value": self.value,
            "residual": self.residual,
            "local_gap": self.local_gap,
            "policy": self.policy,
            "dominating": self.dominating,
            "lowering": self.lowering,
            "raising": self.raising,
            "local_history": recount(self.local_history),
            "sacrifices": [
                {"history": recount(loss.history), "chosen": loss.chosen, "better": loss.better}
                for loss in self.sacrifices
            ],
        }


def rigging(process: LearningProcess) -> Rigging:
    """Can the agent steer what it concludes? The answer is exact, over all policies.

    The idea is Stuart Armstrong's, and "uninfluenceable" follows Armstrong, Leike, Orseau and Legg (2020). The exact
    definitions are chary's own.

    Args:
        process: How the agent learns its reward.

    Returns:
        Whether it is riggable, influenceable or dominated, with the policies that show it.
    """
    _require_process(process)
    return rigging_in(unroll(process))


def rigging_in(tree: Tree) -> Rigging:
    """As `rigging`, for a process that has been unrolled."""
    count = tree.rewards.shape[1]
    # One solve for 2K + 1 aims: to lower each reward's probability, to raise each, and the agent's own.
    features = np.eye(count + 1)
    aims = np.vstack([-features[:count], features])
    lower = slice(count)
    higher = slice(count, -1)
    found = solve_world(tree.problem.dynamics, tree.problem.rewards, aims, values=True, policies=True, threads=None)
    witnesses = [Witness(tree, rows) for (rows,) in found.policies]
    gaps = (found.values[lower] + found.values[higher])[:, : tree.first_leaf].max(axis=0)
    widest = int(np.argmax(gaps >= gaps.max() - TIE))
    return Rigging(
        names=tree.process.reward_names or [f"reward {at}" for at in range(count)],
        low=np.clip(0 - found.starts[lower], 0, 1),  # Negating would give −0.
        high=np.clip(found.starts[higher], 0, 1),
        lowering=witnesses[lower],
        raising=witnesses[higher],
        local_gap=max(float(gaps[widest]), 0.0),
        local_history=tree.history(widest),
        residual=residual(tree.posteriors, tree.conclusions),
        value=float(found.starts[-1]),
        policy=witnesses[-1],
        sacrifices=sacrifices(tree, witnesses[-1].rows),
    )


def repair(process: LearningProcess, default: Callable[[History], Hashable] | None = None) -> LearningProcess:
    """Make a process uninfluenceable, after Armstrong, Leike, Orseau and Legg (2020).

    Args:
        process: How the agent learns its reward.
        default: From a history to an action. Without one, the process's own is used.

    Returns:
        A process that concludes what the default policy would have led to, in the environments that the history leaves
        possible.
    """
    _require_process(process)
    default = default or process.default
    if not callable(default):
        raise InputError(
            f"Repairing {process.name} needs a default policy: "
            "a function from a history to an action (--default ACTION)."
        )
    tree = unroll(process, default)
    arrivals = (tree.problem.occupancy(None) @ tree.problem.transitions)[tree.first_leaf :]
    joint = (tree.posteriors.T * arrivals) @ tree.conclusions + 1e-300  # An environment of prior 0 would divide by 0.
    conclude = Counterfactual(process, joint / joint.sum(axis=1, keepdims=True))
    return replace(process, conclude=conclude, name=f"{process.name}, repaired")


def _require_process(process: object) -> None:
    if not isinstance(process, LearningProcess):
        raise InputError(f"process must be a LearningProcess, not {type(process).__name__}.")
