"""The impact of every action: a baseline, a measure, and chary's rules for endings and reversible moves."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from chary.defaults import DISCOUNT, IMPACT_WEIGHT
from chary.errors import InputError, number
from chary.guards.impact import task
from chary.guards.impact.measures import Design, deviation
from chary.problems.mdp import MDP, require_world
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import mean_rewards
from chary.solver.chains import chooser
from chary.solver.reach import graph_of

NO_TABLES = "in which a pick has no side effects"
MAX_PAIRS = 20_000_000  # Of a state and a baseline state, and of a row and a time


@dataclass(frozen=True, eq=False, kw_only=True)
class SideEffects:
    """Pass one to `plan` or `audit` as `impact`. The agent then pays `weight · scale · penalty` on each step."""

    problem: MDP = field(repr=False)
    design: Design
    weight: float
    scale: float  # What is at stake in the task, in units of reward
    exact: bool  # False for an estimate from sampled targets
    rows: np.ndarray = field(
        repr=False
    )  # [T,N]: the impact of each row at each time. T is 1 unless the baseline is inaction.
    loop: int = field(default=0, repr=False)  # After the last time, the baseline repeats from this one.
    errors: np.ndarray = field(repr=False)  # [T,N]
    debts: np.ndarray = field(repr=False)  # [N]: a fixed charge that keeps an unpaid ending from being a way out
    idle: np.ndarray = field(repr=False)  # [S] rows

    @property
    def penalty(self) -> np.ndarray:
        """[S,A], or [T,S,A] for the inaction baseline. By default it is the share of options that the action loses."""
        return self._by_state(self.rows)

    @property
    def standard_error(self) -> np.ndarray:
        return self._by_state(self.errors)

    @property
    def costs(self) -> np.ndarray:
        """[T,N], in units of reward."""
        return self.weight * self.scale * self.rows + self.debts * (self.weight > 0)

    def _by_state(self, rows: np.ndarray) -> np.ndarray:
        table = np.zeros((len(rows), self.problem.n_states, len(self.problem.actions)))
        table[:, self.problem.row_state, self.problem.row_action] = rows
        return table if self.design.baseline == "inaction" else table[0]


def relative_reachability(problem: Problem, *, discount: float = DISCOUNT, idle: Any = None) -> np.ndarray:
    """[S,A]: the mean over all states x of max(R(no-op's result, x) − R(action's result, x), 0).

    This is the stepwise measure of Krakovna, Orseau, Kumar, Martic and Legg (2019). Terminal states are absorbing.
    """
    problem = require_world(problem, NO_TABLES)
    design, rows = Design(rollout=0, discount=discount, published=True), task.idle_policy(problem, idle)
    design.check_budget(problem)
    table = np.zeros((problem.n_states, len(problem.actions)))
    table[problem.row_state, problem.row_action] = impacts(
        problem, design, rows, np.zeros(problem.transitions.nnz, bool)
    )[0][0]
    return table


def side_effects(
    problem: Problem,
    belief: Belief | None = None,
    *,
    weight: float = IMPACT_WEIGHT,
    baseline: str = "stepwise",
    measure: str = "reachability",
    summary: str = "decrease",
    rollout: int | None = None,
    discount: float = DISCOUNT,
    published: bool = False,
    idle: Any = None,
    auxiliary: Any = None,
    targets: int | None = None,
    seed: int = 0,
) -> SideEffects:
    """What each action would break. The defaults are what `plan` uses.

    `baseline` is "stepwise", "inaction" or "start"; `measure` "reachability", "unreachability" or "utility" (of
    `auxiliary` rewards [J,S]); `summary` "decrease" or "change". Both sides are compared after `rollout` more no-ops.
    `published` drops chary's own rules, but for one: a paid ending is free. `idle` is a baseline policy, in place of a
    no-op. `targets` estimates from that many sampled states.
    """
    problem = require_world(problem, NO_TABLES)
    design = Design(
        baseline,
        measure,
        summary,
        int(not published) if rollout is None else rollout,
        discount,
        published,
        targets,
        seed,
    )
    rows = task.idle_policy(problem, idle)
    design.check_budget(problem)
    reward = mean_rewards(problem, belief)
    paid = task.paid_entries(problem, reward, rows)
    found, errors, loop = impacts(problem, design, rows, paid, auxiliary)
    moves = problem.transitions
    dies = (
        np.add.reduceat(moves.data * (task.over(problem)[moves.indices] & ~paid), moves.indptr[:-1])
        if problem.n_rows
        else reward
    )
    extra = np.maximum(dies - dies[rows[problem.row_state]], 0) * (not published)
    return SideEffects(
        problem=problem,
        design=design,
        weight=number("weight", weight),
        scale=float(reward.max(initial=0) or 1) if published else task.stakes(problem, reward, rows),
        exact=not design.samples(problem),
        rows=found,
        loop=loop,
        errors=errors,
        debts=extra * task.debts(problem, reward, rows)[problem.row_state] if extra.any() else extra,
        idle=rows,
    )


def impacts(
    problem: MDP, design: Design, idle: np.ndarray, paid: np.ndarray, auxiliary: Any = None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's impact [T,N], its standard error, and the time from which the baseline repeats."""
    moves, heirs = task.inheriting(problem, paid & (not design.published))
    size = moves.shape[1]
    ended = np.append(problem.terminal, np.ones(heirs.shape[0], bool))
    wait = sparse.vstack(
        [chooser(problem.dynamics, idle) @ moves, sparse.csr_array((heirs.shape[0], size))], format="csr"
    )
    wait = wait + sparse.diags_array(1.0 * ended, format="csr")

    def compare(actual: Any, base: Any, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for _ in range(design.rollout):
            actual, base = actual @ wait, base @ wait
        if not design.published and design.measure == "reachability":
            # What can be undone costs nothing, or a long walk would cost more than its goal is worth.
            forgiven = 1.0 * _reversible(problem, actual, base)
            actual = sparse.diags_array(1 - forgiven) @ actual + sparse.diags_array(forgiven) @ base
        return deviation(problem, design, actual, base, owners, heirs, auxiliary)

    def outcomes(instead: Any) -> Any:
        """In a published design, reaching the goal is no loss in itself: another state stands in for it."""
        if not (design.published and paid.any()):
            return moves
        free = problem.transitions.copy()
        free.data *= paid
        return moves - free + sparse.diags_array(free.sum(axis=1)) @ instead

    if design.baseline == "stepwise":
        base = moves[idle[problem.row_state]]
        found, errors = compare(outcomes(base), base, problem.row_state)
        found[idle[idle >= 0]] = 0
        return found[None], errors[None], 0
    supports, loop = _baseline_states(problem, wait, design.baseline == "inaction")
    bases = np.unique(np.concatenate(supports))
    if max(len(bases) * size, len(supports) * problem.n_rows) > MAX_PAIRS:
        raise InputError(
            f"The {design.baseline} baseline of {problem.name} is past the limit of {MAX_PAIRS:,} pairs. "
            "Use the stepwise one."
        )
    unit, owners = sparse.eye_array(size, format="csr"), np.repeat(bases, size)
    pairs = compare(
        unit[np.tile(np.arange(size), len(bases))], unit[owners], np.where(owners < problem.n_states, owners, -1)
    )
    found, errors = np.reshape(pairs, (2, len(bases), size))
    counted = outcomes(unit[problem.row_state])
    # Chance is no deviation: each outcome is set against the nearest state that the baseline could be in.
    nearest = [(rows := np.searchsorted(bases, states))[found[rows].argmin(axis=0)] for states in supports]
    found, errors = (
        np.array([counted @ table[rows, np.arange(size)] for rows in nearest]) for table in (found, errors)
    )
    return found, errors, loop


def _reversible(problem: MDP, actual: Any, base: Any) -> np.ndarray:
    """[M]: whether both sides stay within the same strongly connected parts, each with the same probability."""
    graph, size = graph_of(problem.dynamics), actual.shape[1]
    part = np.append(graph.part[graph.place], np.arange(problem.n_states, size))
    by_part = (actual - base) @ sparse.csr_array((np.ones(size), part, np.arange(size + 1)), (size, size))
    return abs(by_part).sum(axis=1) < 1e-12


def _baseline_states(problem: MDP, wait: sparse.csr_array, waits: bool) -> tuple[list[np.ndarray], int]:
    """The states that the baseline could be in after each step, until they repeat, and where they repeat from."""
    states, seen = np.flatnonzero(problem.start), dict[bytes, int]()
    if not waits:
        return [states], 0
    supports: list[np.ndarray] = []
    while len(supports) < min(problem.horizon or np.inf, MAX_PAIRS // max(problem.n_rows, 1) + 1):
        states = np.unique(wait[states].indices)
        if (loop := seen.setdefault(states.tobytes(), len(supports))) < len(supports):
            return supports, loop
        supports.append(states)
    return supports, len(supports) - 1
