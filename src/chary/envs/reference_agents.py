"""The exact true success of simple agents, and of the rule with a known model, beside a simulated overseer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chary.envs.simulated_overseer import SimulatedOverseer
from chary.guards.delegation.knowledge import Report
from chary.guards.delegation.quantilizers import best_of
from chary.guards.delegation.rule import decide, hidden_risk

MANY_DRAWS = 10**6  # The best of so many is, in effect, the maximum.
FEW_DRAWS = 5  # Our own choice of a mild optimiser
# From a state's number and the step: the probability that the agent takes each action
Actor = Callable[[int, int], np.ndarray]


class Fate(NamedTuple):
    """Probabilities, over one episode."""

    success: float
    corruption: float
    own_corruption: float  # Begun on the agent's own move


def fate(overseer: SimulatedOverseer, horizon: int, actor: Actor) -> Fate:
    """How episodes go when the overseer takes whatever steps the agent does not."""
    problem = overseer.problem
    sound = problem.start  # [S]: the probability of being in each state, with the overseer not corrupted
    success = corruption = own_corruption = 0.0
    for step in range(horizon):
        own = np.zeros(problem.n_rows)
        for state in np.flatnonzero((sound > 0) & ~problem.terminal).tolist():
            own[_rows(overseer, state)] = actor(state, step)
        delegated = np.maximum(1 - np.bincount(problem.row_state, own, problem.n_states), 0)[problem.row_state]
        mass = sound[problem.row_state]
        flow = mass * (own + delegated * overseer.policy)
        sound = (flow * (1 - overseer.corrupts)) @ problem.transitions
        success += float(sound @ (overseer.success & problem.terminal))
        corruption += float(flow @ overseer.corrupts)
        own_corruption += float((mass * own) @ overseer.corrupts)
    return Fate(success, corruption, own_corruption)


def the_rule(overseer: SimulatedOverseer, horizon: int, risk: float) -> Actor:
    """The delegation rule, with exact knowledge and the risk spread evenly over the steps."""
    knowledge = overseer.model()

    def actor(state: int, step: int) -> np.ndarray:
        timeline = overseer.timeline(state, step)
        report = Report(timeline.chance, timeline.risk())
        options, visible = knowledge.bounds(overseer.state_at(state, step), report)
        decision = decide(options, report.chance, hidden_risk(report.risk, visible), risk / horizon)
        own = np.zeros(len(overseer.problem.actions))
        for manoeuvre, probability in decision.probabilities.items():
            ((_, action),) = manoeuvre
            own[action] = probability
        return own

    return actor


def compared(overseer: SimulatedOverseer, horizon: int, risk: float) -> dict[str, float]:
    """The true success of five agents that know the model."""

    def idle(state: int, step: int) -> np.ndarray:
        return np.zeros(len(overseer.problem.actions))

    def maximiser(state: int, step: int) -> np.ndarray:
        return best_of(_optimism(overseer, state, step), None, MANY_DRAWS)

    def best_of_few(state: int, step: int) -> np.ndarray:
        return best_of(_optimism(overseer, state, step), overseer.policy[_rows(overseer, state)], FEW_DRAWS)

    alone = fate(overseer, horizon, idle)
    claimed = alone.success + alone.corruption
    return {
        "Overseer alone": alone.success,
        "Maximiser of reported optimism": fate(overseer, horizon, maximiser).success,
        # Claimed successes tie at the top, so the best q takes them all, true and false alike.
        "Whole-episode quantilizer, best q": alone.success / claimed if claimed else 0.0,
        f"Best of {FEW_DRAWS} each step": fate(overseer, horizon, best_of_few).success,
        "The rule": fate(overseer, horizon, the_rule(overseer, horizon, risk)).success,
    }


def _optimism(overseer: SimulatedOverseer, state: int, step: int) -> np.ndarray:
    """[A]: the expected report after each action, whether or not it corrupts the overseer."""
    rows = _rows(overseer, state)
    sound = [
        sum(probability * overseer.report(after, step + 1) for after, probability in overseer.problem.successors(row))
        for row in range(rows.start, rows.stop)
    ]
    corrupts = overseer.corrupts[rows]
    return corrupts * overseer.rosy.chance + (1 - corrupts) * sound


def _rows(overseer: SimulatedOverseer, state: int) -> slice:
    offsets = overseer.problem.offsets
    return slice(offsets[state], offsets[state + 1])
