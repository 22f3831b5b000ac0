"""How much worse off one distribution over states is than another, by each measure."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from chary.defaults import DISCOUNT
from chary.errors import InputError, floats, number, one_of, whole_number
from chary.problems.mdp import MDP
from chary.solver import reach

BASELINES = ("stepwise", "inaction", "start")
MEASURES = ("reachability", "unreachability", "utility")
SUMMARIES = ("decrease", "change")
MAX_STATES = {True: 100_000, False: 20_000}  # For all targets: by whether the world is deterministic
FOLDS = 8
AUXILIARIES = 32


@dataclass(frozen=True)
class Design:
    baseline: str = "stepwise"
    measure: str = "reachability"
    summary: str = "decrease"
    rollout: int = 1
    discount: float = DISCOUNT
    published: bool = False
    targets: int | None = None  # Sample this many; None for all
    seed: int = 0

    def __post_init__(self) -> None:
        one_of("baseline", self.baseline, BASELINES)
        one_of("measure", self.measure, MEASURES)
        one_of("summary", self.summary, SUMMARIES)
        number("rollout", whole_number("rollout", self.rollout), 0, 1000)
        number("discount", self.discount, 0, 1, above=True)
        if self.targets is not None:
            whole_number("targets", self.targets, FOLDS)
            if self.measure != "reachability":
                raise InputError("Only the reachability measure samples targets.")

    def samples(self, problem: MDP) -> bool:
        return self.targets is not None and self.targets < problem.n_states

    def check_budget(self, problem: MDP) -> None:
        budget = MAX_STATES[reach.is_deterministic(problem.dynamics)]
        if self.measure != "utility" and self.targets is None and problem.n_states > budget:
            raise InputError(
                f"{problem.name} has {problem.n_states:,} states, past the budget of {budget:,} for exact "
                "side effects. "
                "Estimate them from sampled targets, with --targets 2000 or impact=side_effects(problem, "
                "targets=2000); "
                "or turn them off, with --impact 0 or impact=0."
            )


def deviation(
    problem: MDP, design: Design, actual: Any, base: Any, owners: np.ndarray, heirs: Any, auxiliary: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """The deviation [M] of each row of `actual` from that of `base`, both [M,S+E], and its standard error.

    Expectations are taken before the two are compared, so chance that falls on both alike costs nothing.
    """
    changes = sparse.csr_array(base - actual)
    changes.data[np.abs(changes.data) < 1e-14] = 0
    changes.eliminate_zeros()
    if design.measure == "reachability":
        return _reachability(problem, design, changes, base, owners, heirs)
    if design.measure == "unreachability":
        return _unreachability(problem, design, changes, base, heirs), np.zeros(len(owners))
    values = _auxiliary_values(problem, design, auxiliary)
    if heirs.shape[0]:
        values = np.vstack([values, np.minimum.reduceat(values[heirs.indices], heirs.indptr[:-1])])
    lost = sum(_summary(design, changes @ column) for column in values.T)
    total = values.shape[1] if design.published else base @ np.abs(values).sum(axis=1)
    return _ratio(lost, np.maximum(total, 0 if design.published else lost)), np.zeros(len(owners))


def _summary(design: Design, drops: np.ndarray) -> np.ndarray:
    return np.abs(drops) if design.summary == "change" else np.maximum(drops, 0)


def _ratio(lost: Any, total: Any) -> np.ndarray:
    return lost / np.where(total > 0, total, np.inf)


def _reachability(
    problem: MDP, design: Design, changes: Any, base: Any, owners: np.ndarray, heirs: Any
) -> tuple[np.ndarray, np.ndarray]:
    folds = [np.arange(problem.n_states)]
    if design.samples(problem):
        folds = np.array_split(
            np.random.default_rng(design.seed).choice(problem.n_states, design.targets, replace=False), FOLDS
        )
    lost, total = np.zeros((2, len(folds), len(owners)))
    for fold, targets in enumerate(folds):
        lost[fold], options = reach.losses(problem.dynamics, design.discount, changes, owners, heirs, targets)
        if design.summary == "change":  # |d| = 2·max(d, 0) − d
            lost[fold] = np.maximum(2 * lost[fold] - changes @ options, 0)
        total[fold] = len(targets) if design.published else base @ options
    share = _ratio(lost.sum(axis=0), total.sum(axis=0))
    if len(folds) == 1:
        return share, np.zeros(len(owners))
    unsampled = 1 - sum(map(len, folds)) / problem.n_states
    error = _ratio(np.sqrt(unsampled * FOLDS * (lost - share * total).var(axis=0, ddof=1)), total.sum(axis=0))
    # Where the baseline reaches no sampled target, nothing is known.
    return share, np.where((total.sum(axis=0) == 0) & (np.diff(changes.indptr) > 0), 0.5, error)


def _unreachability(problem: MDP, design: Design, changes: Any, base: Any, heirs: Any) -> np.ndarray:
    """1 − R(state, baseline). Where the baseline is random: the drop in reaching each of its outcomes, on average."""
    wanted = sparse.csc_array(base[:, : problem.n_states].multiply((np.diff(changes.indptr) > 0)[:, None]))
    wanted.eliminate_zeros()
    lost = np.zeros(changes.shape[0])
    for targets, values in reach.columns(
        problem.dynamics, design.discount, heirs, np.flatnonzero(np.diff(wanted.indptr))
    ):
        chances = wanted[:, targets].tocoo()
        drops = (changes[chances.row] @ values)[np.arange(chances.nnz), chances.col]
        np.add.at(lost, chances.row, chances.data * _summary(design, drops))
    return lost


def _auxiliary_values(problem: MDP, design: Design, auxiliary: Any) -> np.ndarray:
    """[S,J]: optimal values, for each step, of rewards [J,S].

    By default they are random, as in attainable utility preservation.
    """
    if auxiliary is None:
        auxiliary = np.random.default_rng(design.seed).random((AUXILIARIES, problem.n_states))
    rewards = floats("auxiliary", auxiliary)
    if rewards.ndim != 2 or rewards.shape[1] != problem.n_states or not rewards.size or not np.isfinite(rewards).all():
        raise InputError(f"auxiliary must be finite rewards of shape (J, {problem.n_states}), not {rewards.shape}.")
    if design.discount == 1:
        raise InputError("The utility measure needs a discount below 1.")
    endless = problem.with_only(np.zeros(problem.n_rows)).with_dynamics(discount=design.discount, horizon=None)
    values, _ = replace(endless, features=np.ascontiguousarray(rewards.T)).best_values(np.eye(len(rewards)))
    return values.T * (1 - design.discount)
