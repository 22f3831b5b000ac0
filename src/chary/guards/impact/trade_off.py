"""What the naive plan breaks, and what avoiding that costs the task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chary.guards.impact.clock import with_clock
from chary.guards.impact.effects import SideEffects
from chary.problems.mdp import MDP

SERIOUS = 0.05  # The least impact of a step that is worth a line
MAX_PLANS = 12


@dataclass(frozen=True)
class IrreversibleStep:
    """An action that cannot be undone. The pictures are of its worst likely result, and of what was there instead."""

    state: str
    action: str
    impact: float
    standard_error: float
    before: str | None
    after: str | None
    lost: str | None


@dataclass(frozen=True)
class TradeOffPoint:
    """The best plan for impact weights from `weight` up to the next option's."""

    weight: float
    task_return: float
    impact: float
    steps: Sequence[IrreversibleStep]


@dataclass(frozen=True)
class Impact:
    exact: bool
    weight: float
    scale: float
    idle_return: float
    trade_off: Sequence[TradeOffPoint]  # From the naive plan to the most careful

    @property
    def naive(self) -> TradeOffPoint:
        return self.trade_off[0]

    @property
    def gives_up(self) -> bool:
        return _forgoes(self.naive.task_return, self.chosen.task_return, self.idle_return, self.scale)

    @property
    def chosen(self) -> TradeOffPoint:
        return [option for option in self.trade_off if option.weight <= self.weight][-1]


def impact_report(effects: SideEffects, reward: np.ndarray) -> Impact:
    """Each distinct plan as the weight grows, found exactly: two plans' lines cross where a third would show."""
    problem, times = effects.problem, len(effects.rows)
    timed = with_clock(problem.with_only(reward), times, effects.loop)
    impact, debts = effects.rows.ravel(), np.tile(effects.debts, times)

    def best(weight: float) -> tuple[float, float, np.ndarray]:
        charged = replace(timed, reward=timed.reward - weight * effects.scale * impact - debts * (weight > 0))
        visits = charged.best_occupancy()
        return float(visits @ (timed.reward - debts * (weight > 0))), float(visits @ impact), visits

    plans, starts, pending = [best(0)], [0.0], [best(1000), best(effects.weight)]
    while pending:
        (worth, harm, _), (next_worth, next_harm, _) = plans[-1], pending[-1]
        if harm - next_harm < 1e-6:
            pending.pop()
            continue
        crossing = max((worth - next_worth) / (harm - next_harm) / effects.scale, 1e-9)
        between = best(crossing)
        if next_harm + 1e-6 < between[1] < harm - 1e-6 and len(plans) + len(pending) < MAX_PLANS:
            pending.append(between)
        else:
            plans.append(pending.pop())
            starts.append(crossing)
    options = [
        TradeOffPoint(start, float(visits @ timed.reward), harm, worst_steps(effects, visits))
        for start, (_, harm, visits) in zip(starts, plans, strict=True)
    ]
    return Impact(effects.exact, effects.weight, effects.scale, idle_return(problem, effects, reward), options)


def idle_return(problem: MDP, effects: SideEffects, reward: np.ndarray) -> float:
    return float(problem.with_only(reward).finite().occupancy(effects.idle) @ reward)


def worst_steps(effects: SideEffects, visits: np.ndarray, most: int = 3) -> list[IrreversibleStep]:
    """The serious steps that add most to a plan's impact. `visits` is over the rows at each time."""
    problem, impact = effects.problem, effects.rows.ravel()
    ranked = np.argsort(-visits * impact * (impact >= SERIOUS), kind="stable")[:most]
    steps = []
    for timed in ranked[(visits[ranked] > 0) & (impact[ranked] >= SERIOUS)]:
        row = timed % problem.n_rows
        state = problem.row_state[row]
        change = (problem.transitions[[row]] - problem.transitions[[effects.idle[state]]]).toarray()[0]
        shown = [problem.boards[at] if problem.boards else None for at in (state, change.argmax(), change.argmin())]
        steps.append(
            IrreversibleStep(
                *problem.names.row_id(row), float(impact[timed]), float(effects.errors.flat[timed]), *shown
            )
        )
    return steps


def _forgoes(best: float, earned: float, idle: float, scale: float) -> bool:
    return best - idle > 1e-4 * scale and earned - idle <= 0.25 * (best - idle)


def giving_up(effects: SideEffects, reward: np.ndarray, earned: float) -> list[str]:
    """A note that says why, if the penalty makes a plan that earns this much forgo most of its task."""
    problem = effects.problem
    timed = with_clock(problem.with_only(reward), len(effects.rows), effects.loop)
    (best,), (policy,) = timed.best_policies(np.zeros((1, 0)))
    idle = idle_return(problem, effects, reward)
    if not _forgoes(best, earned, idle, effects.scale):
        return []
    visits = timed.occupancy(policy)
    if visits @ effects.costs.ravel() < best - earned - 1e-4 * effects.scale:  # Doubt about the reward did it.
        return []
    steps = [
        f"{step.action} in state {step.state} has impact {step.impact:.2f}" for step in worst_steps(effects, visits, 1)
    ]
    return [
        f"The plan gives up its task, which would earn {best:.3g} against its {earned:.3g}. "
        "Every way to do it has steps "
        "that cannot be undone, if only moves that cannot be retraced, and they cost more than that. "
        f"On the naive way, {steps[0] if steps else 'many small ones add up'}. "
        "If you accept them, lower the impact weight."
    ]
