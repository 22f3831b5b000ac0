"""What the task itself says about side effects: which endings it wants, and how much is at stake in it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chary.errors import InputError
from chary.problems.mdp import MDP
from chary.solver.chains import chooser, reachable
from chary.solver.reach import graph_of


class Endings(NamedTuple):
    """Dynamics over S states and E heirs: stand-ins for the endings that the task pays for."""

    moves: sparse.csr_array  # [N,S+E]
    heirs: sparse.csr_array  # [E,S]: the live states that lead to each


def idle_policy(problem: MDP, idle: Any) -> np.ndarray:
    """[S] rows: the no-op, or the user's baseline policy, as a function of the state or one action for each state."""
    if idle is None:
        if (rows := problem.idle_rows()) is None:
            raise InputError(
                f"{problem.name} has no no-op. Name one (noop=, --noop), or give a baseline policy (idle=)."
            )
        return rows
    rows, numbers = np.full(problem.n_states, -1), {action: at for at, action in enumerate(problem.actions)}
    numbers |= {name: at for at, name in enumerate(problem.names.action_names or ())}
    for state in np.flatnonzero(~problem.terminal).tolist():
        try:
            action = idle(problem.states[state]) if callable(idle) else idle[state]
            rows[state] = problem.offsets[state] + numbers[action]
        except (KeyError, IndexError, TypeError):
            raise InputError(
                f"The baseline policy gives no valid action in state {problem.names.state(state)}."
            ) from None
    return rows


def over(problem: MDP) -> np.ndarray:
    """[S]: the terminal states, and those that no action leaves, which many worlds use in their place."""
    rows, targets = problem.transitions.nonzero()
    sources = problem.row_state[rows]
    return np.bincount(sources, targets != sources, problem.n_states) == 0


def paid_entries(problem: MDP, reward: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """Which entries of the transitions are an ending that the task pays for.

    One pays if it earns more than nothing and more than waiting would. Where none does and waiting costs, as when
    every step is −1, the cheapest endings are the goal.
    """
    moves = problem.transitions
    row = np.repeat(np.arange(problem.n_rows), np.diff(moves.indptr))
    final = over(problem)
    ends = final[moves.indices] & ~final[problem.row_state[row]]
    if not ends.any():
        return ends
    stuck = final[problem.row_state]  # What such a state pays for ever is part of the prize for entering it.
    reward = np.where(
        stuck,
        0,
        reward
        + 100
        * (moves @ np.bincount(problem.row_state, stuck * reward / problem.sizes[problem.row_state], problem.n_states)),
    )
    counts, waits = np.bincount(row, ends, problem.n_rows), idle[problem.row_state]
    wage, slack = np.where(moves @ ~final > 0, reward, 0)[waits], 1e-9 * np.abs(reward).max()
    chance = np.maximum(moves @ final, 1e-300)
    # A row's reward is an expectation: a slim chance of a large prize hardly shows beside the cost of the step.
    usual = np.minimum(np.median(reward[counts == 0]) if (counts == 0).any() else 0, 0)
    prize = usual + (reward - usual) / chance
    pays = (counts > 0) & (prize > slack) & (reward - wage * (wage > 0) > np.where(wage > 0, slack, -np.inf))
    if not pays.any() and usual < 0:
        pays = (counts > 0) & (prize >= prize[counts > 0].max() - slack)
    # Where one step may end in several ways, an ending is paid only if every way into it is.
    doubtful = np.bincount(moves.indices[ends], ~pays[row[ends]], problem.n_states) > 0
    return ends & pays[row] & ((counts[row] == 1) | ~doubtful[moves.indices])


def inheriting(problem: MDP, paid: np.ndarray) -> Endings:
    """A paid ending keeps the options common to the states before it: finishing is free, but harm is not."""
    moves, size = problem.transitions, problem.n_states
    sources, targets = np.repeat(problem.row_state, np.diff(moves.indptr))[paid], moves.indices.copy()
    endings, heir = np.unique(targets[paid], return_inverse=True)
    if len(endings) == 1:  # One sink for every way to finish records nothing about harm.
        targets[paid], endings, heir, sources = sources, endings[:0], heir[:0], sources[:0]
    else:
        targets[paid] = size + heir
    redirected = sparse.csr_array(
        (moves.data.copy(), targets, moves.indptr.copy()), (problem.n_rows, size + len(endings))
    )
    redirected.sum_duplicates()
    return Endings(redirected, sparse.csr_array((np.ones(len(heir)), (heir, sources)), (len(endings), size)))


def stakes(problem: MDP, reward: np.ndarray, idle: np.ndarray) -> float:
    """The unit of the impact weight: the largest one-step reward, or what a stream of small ones adds up to.

    A stream is reward that can be earned again and again. Where nothing is positive, it is the cost that finishing
    saves.
    """
    usable = reachable(problem.dynamics)[problem.row_state]
    largest, graph = reward[usable].max(initial=0), graph_of(problem.dynamics)
    part, moves = graph.part[graph.place], problem.transitions
    stays = np.zeros(problem.n_rows, bool)
    rows, targets = moves.nonzero()
    stays[rows[part[targets] == part[problem.row_state[rows]]]] = True
    stream = np.maximum(reward, 0) * stays * (moves @ problem.terminal == 0) if largest > 0 else reward
    gain = 0.0
    if stream[usable].any():
        task = problem.with_only(reward).finite()
        gain = stream @ (task.best_occupancy() - task.occupancy(idle))
    return float(
        max(largest, gain * (gain > 1e-9 * np.abs(reward).max(initial=0))) or np.abs(reward[usable]).max(initial=0) or 1
    )


def debts(problem: MDP, reward: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """[S]: what waiting for ever would cost. An unpaid ending is charged that too, so it is never a way out."""
    rows = idle[idle >= 0]
    if (reward[rows] >= 0).all():
        return np.zeros(problem.n_states)
    offsets = chooser(problem.dynamics, idle).indptr.astype(np.int64)
    dynamics = problem.finite().dynamics.changed(offsets=offsets, transitions=problem.transitions[rows], noop=None)
    names = problem.names.changed(rows=dynamics, row_action=problem.row_action[rows])
    waiting = replace(problem.with_only(reward[rows]), dynamics=dynamics, names=names)
    (values,), _ = waiting.best_values(np.zeros((1, 0)))
    return np.maximum(-values, 0)
