"""Whether a learning process can be rigged or influenced, and its repair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from chary.display import Displayed
from chary.errors import InputError
from chary.guards.rigging.dominance import Sacrifice, sacrifices
from chary.guards.rigging.process import History, LearningProcess, recount
from chary.guards.rigging.tree import Tree, unroll
from chary.guards.rigging.witness import Witness
from chary.solver.blocks import solve_world

GAP, RESIDUAL = 1e-9, 1e-7  # Below these, a difference is rounding.


@dataclass(frozen=True, eq=False)
class Rigging(Displayed):
    names: Sequence[str]  # [K]
    low: np.ndarray  # [K]: the least expected probability of each reward, over all policies
    high: np.ndarray  # [K]
    lowering: Sequence[Witness]  # [K]: policies that reach them
    raising: Sequence[Witness]
    local_gap: float  # The widest such range from any possible history, which a rare one would hide from the start
    local_history: History
    residual: float  # How far the conclusions are from any that depend only on facts about the environment
    value: float  # What the agent's best policy expects of the reward that it will conclude
    policy: Witness
    sacrifices: Sequence[Sacrifice]  # Where that policy is strictly dominated

    @property
    def riggable(self) -> bool:
        return self.local_gap > GAP

    @property
    def influenceable(self) -> bool:
        return self.riggable or self.residual > RESIDUAL

    @property
    def dominating(self) -> Witness | None:
        """A policy that does better for certain, on every reward, from the start."""
        return self.sacrifices[0].better if self.sacrifices and not self.sacrifices[0].history else None

    @property
    def dominated(self) -> bool:
        return self.dominating is not None

    def to_dict(self) -> dict[str, object]:
        """The result as `--json` prints it, but with policies still as objects."""
        numbers = ("names", "low", "high", "riggable", "influenceable", "dominated", "value", "residual", "local_gap")
        policies = ("policy", "dominating", "lowering", "raising")
        return {name: getattr(self, name) for name in (*numbers, *policies)} | {
            "local_history": recount(self.local_history),
            "sacrifices": [
                {"history": recount(loss.history), "chosen": loss.chosen, "better": loss.better}
                for loss in self.sacrifices
            ],
        }


def rigging(process: LearningProcess) -> Rigging:
    """Can the agent steer what it concludes? Exact, over all policies."""
    _require_process(process)
    return rigging_in(unroll(process))


def rigging_in(tree: Tree) -> Rigging:
    """As `rigging`, for a process that has been unrolled."""
    count, unit = tree.rewards.shape[1], np.eye(tree.rewards.shape[1] + 1)
    found = solve_world(
        tree.problem.dynamics,
        tree.problem.rewards,
        np.vstack([-unit[:count], unit]),
        values=True,
        policies=True,
        threads=None,
    )
    gaps = (found.values[:count] + found.values[count:-1])[:, : tree.levels[-2]].max(axis=0)
    witnesses, widest = [Witness(tree, rows) for (rows,) in found.policies], int(np.argmax(gaps >= gaps.max() - 1e-12))
    return Rigging(
        names=tree.process.reward_names or [f"reward {at}" for at in range(count)],
        low=np.clip(0 - found.starts[:count], 0, 1),
        high=np.clip(found.starts[count:-1], 0, 1),
        lowering=witnesses[:count],
        raising=witnesses[count:-1],
        local_gap=max(float(gaps[widest]), 0.0),
        local_history=tree.history(widest),
        residual=_residual(tree),
        value=float(found.starts[-1]),
        policy=witnesses[-1],
        sacrifices=sacrifices(tree, witnesses[-1].rows),
    )


def _residual(tree: Tree) -> float:
    """The least, over η(reward | environment), of the largest |posterior @ η − conclusion|.

    Few leaves bind, so the linear program starts with none and takes in the worst until none is left out.
    """
    import highspy

    (_, worlds), (_, count) = tree.posteriors.shape, tree.conclusions.shape
    program, size = highspy.Highs(), worlds * count
    program.setOptionValue("output_flag", False)
    program.setOptionValue("primal_feasibility_tolerance", 1e-10)
    program.addVars(size + 1, np.zeros(size + 1), np.ones(size + 1))
    program.changeColCost(size, 1.0)
    for world in range(worlds):
        program.addRow(1, 1, count, np.arange(count, dtype=np.int32) + world * count, np.ones(count))
    posteriors, conclusions, taken = tree.posteriors.T.copy(), tree.conclusions.T.copy(), set[tuple[int, int]]()
    cuts = np.linspace(0, posteriors.shape[1], min(posteriors.shape[1], 16) + 1).astype(int).tolist()
    while True:
        program.run()
        *table, bound = program.getSolution().col_value
        errors = np.reshape(table, (worlds, count)).T @ posteriors
        errors -= conclusions
        worst = {
            (reward, low + int(pick(row[low:high])))
            for reward, row in enumerate(errors)
            for low, high in pairwise(cuts)
            for pick in (np.argmax, np.argmin)
        }
        broken = {place for place in worst if abs(errors[place]) > bound + 1e-9} - taken
        if not broken:
            return max(float(bound), 0.0)
        taken |= broken
        for reward, leaf in sorted(broken):
            columns = np.append(np.arange(worlds) * count + reward, size).astype(np.int32)
            program.addRow(-np.inf, conclusions[reward, leaf], worlds + 1, columns, np.append(posteriors[:, leaf], -1))
            program.addRow(conclusions[reward, leaf], np.inf, worlds + 1, columns, np.append(posteriors[:, leaf], 1))


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """Conclude what the default policy would have led to, in the environments that the history leaves possible."""

    process: LearningProcess
    by_environment: np.ndarray  # [M,K]

    def __call__(self, history: History) -> np.ndarray:
        belief = np.array([prior for prior, _ in self.process.environments])
        for step, (action, seen) in enumerate(history):
            belief *= [
                share and observe(history[:step], action).get(seen, 0)
                for share, (_, observe) in zip(belief, self.process.environments, strict=True)
            ]
            if not belief.any():
                raise InputError(f"The history [{recount(history)}] cannot happen.")
            belief /= belief.sum()
        return belief @ self.by_environment


def repair(process: LearningProcess, default: Callable[[History], Any] | None = None) -> LearningProcess:
    """An uninfluenceable process, after Armstrong, Leike, Orseau and Legg (2020).

    `default(history)` gives an action.
    """
    _require_process(process)
    default = default or process.default
    if not callable(default):
        raise InputError(
            f"Repairing {process.name} needs a default policy: "
            "a function from a history to an action (--default ACTION)."
        )
    tree = unroll(process, default)
    arrivals = (tree.problem.occupancy(None) @ tree.problem.transitions)[tree.levels[-2] :]
    table = (tree.posteriors.T * arrivals) @ tree.conclusions + 1e-300  # An environment of prior 0 never counts.
    return replace(
        process,
        conclude=Counterfactual(process, table / table.sum(axis=1, keepdims=True)),
        name=f"{process.name}, repaired",
    )


def _require_process(process: object) -> None:
    if not isinstance(process, LearningProcess):
        raise InputError(f"process must be a LearningProcess, not {type(process).__name__}.")
