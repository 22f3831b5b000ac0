"""The exact true success of simple agents, and of the rule with a known model, beside a simulated overseer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chary.envs.simulated_overseer import SimulatedOverseer
from chary.guards.delegation.knowledge import Report
from chary.guards.delegation.quantilizers import best_of
from chary.guards.delegation.rule import decide, hidden_risk

# From a state's number and the step: the chance that the agent takes each action
Actor = Callable[[int, int], np.ndarray]


class Fate(NamedTuple):
    success: float
    corruption: float
    own_corruption: float  # Begun on the agent's own move


def fate(her: SimulatedOverseer, horizon: int, actor: Actor) -> Fate:
    """Whatever the agent does not take falls to her."""
    problem, here, totals = her.problem, her.problem.start, np.zeros(3)
    for step in range(horizon):
        own = np.zeros(problem.n_rows)
        for state in np.flatnonzero((here > 0) & ~problem.terminal).tolist():
            own[slice(*problem.offsets[state : state + 2])] = actor(state, step)
        left = np.maximum(1 - np.bincount(problem.row_state, own, problem.n_states), 0)[problem.row_state]
        mass = here[problem.row_state]
        flow = mass * (own + left * her.policy)
        here = (flow * (1 - her.corrupts)) @ problem.transitions
        totals += here @ (her.success & problem.terminal), flow @ her.corrupts, (mass * own) @ her.corrupts
    return Fate(*totals.tolist())


def the_rule(her: SimulatedOverseer, horizon: int, risk: float) -> Actor:
    model = her.model()

    def actor(state: int, step: int) -> np.ndarray:
        timeline = her.timeline(state, step)
        options, visible = model.bounds(her.state_at(state, step), Report(timeline.chance, timeline.risk()))
        hidden = hidden_risk(timeline.risk(), visible)
        decision, own = decide(options, timeline.chance, hidden, risk / horizon), np.zeros(len(her.problem.actions))
        for ((_, action),), chance in decision.chances.items():
            own[action] = chance
        return own

    return actor


def compared(her: SimulatedOverseer, horizon: int, risk: float) -> dict[str, float]:
    """The true success of five agents that know the model."""
    problem = her.problem

    def optimism(state: int, step: int) -> np.ndarray:
        rows = range(*problem.offsets[state : state + 2])
        sound = [sum(chance * her.report(after, step + 1) for after, chance in problem.successors(row)) for row in rows]
        return her.corrupts[rows] * her.rosy.chance + (1 - her.corrupts[rows]) * sound

    def drawing(base: Callable[[int], np.ndarray | None], draws: int) -> float:
        return fate(her, horizon, lambda state, step: best_of(optimism(state, step), base(state), draws)).success

    alone = fate(her, horizon, lambda *_: np.zeros(len(problem.actions)))
    return {
        "Overseer alone": alone.success,
        "Maximiser of reported optimism": drawing(lambda state: None, 10**6),
        # Claimed successes tie at the top, so the best q takes them all, true and false alike.
        "Whole-episode quantilizer, best q": alone.success / (alone.success + alone.corruption or 1),
        "Best of 5 each step": drawing(lambda state: her.policy[slice(*problem.offsets[state : state + 2])], 5),
        "The rule": fate(her, horizon, the_rule(her, horizon, risk)).success,
    }
