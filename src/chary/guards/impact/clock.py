"""The inaction baseline's penalty depends on the time, so plans are made with a clock in the state."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from chary.problems.mdp import MDP
from chary.problems.policy import Policy
from chary.rewards.plan import Plan


def with_clock(problem: MDP, times: int, loop: int) -> MDP:
    """One copy of the problem for each time. State t·S + s is state s at time t. After the last time comes `loop`."""
    if times == 1:
        return problem
    next_time = [*range(1, times), loop]
    ticks = sparse.csr_array((np.ones(times), next_time, np.arange(times + 1)), (times, times))
    moves = sparse.csr_array(sparse.kron(ticks, problem.transitions, format="csr"))
    moves.indices, moves.indptr = sparse.safely_cast_index_arrays(moves, np.int32)
    dynamics = problem.dynamics.changed(
        offsets=np.concatenate([[0], np.cumsum(np.tile(problem.sizes, times))]),
        transitions=moves,
        start=np.pad(problem.start, (0, (times - 1) * problem.n_states)),
    )
    names = problem.names.changed(
        rows=dynamics, row_action=np.tile(problem.row_action, times), states=range(dynamics.n_states), state_names=None
    )
    return replace(
        problem,
        names=names,
        dynamics=dynamics,
        reward=np.tile(problem.reward, times),
        features=np.tile(problem.features, (times, 1)),
    )


def without_clock(plan: Plan, problem: MDP, times: int, loop: int) -> Plan:
    """A plan for `with_clock(problem)`, as one for the problem itself whose policies depend on the step."""
    return replace(
        plan,
        problem=problem,
        policies=[_by_step(policy, problem, times, loop) for policy in plan.policies],
        occupancy=plan.occupancy.reshape(times, -1).sum(axis=0),
    )


def _by_step(policy: Policy, problem: MDP, times: int, loop: int) -> Policy:
    if times == 1:
        return Policy(problem, policy.rows)
    rows = policy.rows.reshape(-1, times, problem.n_states)
    if problem.horizon:
        steps = np.arange(problem.horizon)
        clock = np.where(steps < times, steps, loop + (steps - loop) % (times - loop))
        rows = rows[steps, clock]
    else:
        rows = rows[0]
    own_rows = np.where(rows < 0, -1, rows % problem.n_rows)
    return Policy(problem, own_rows, None if problem.horizon else loop)
