"""Caution in a world, by column generation: a small master mixes policies, and the solver finds better ones."""

from collections.abc import Callable

import numpy as np
from scipy import special

from chary.model.belief import Belief
from chary.model.caution import Caution
from chary.model.plan import Plan
from chary.model.policy import Policy
from chary.model.problem import Problem
from chary.progress import track
from chary.solver.baseline import baseline
from chary.solver.chains import occupancy
from chary.solver.values import best_policies

MAX_ROUNDS = 1000
PRECISION = 1e-8  # Of the largest gain
# From gains [K,J] of the policies so far: the best mixture [J], and the tilt of the belief [K] that is worst for it.
Master = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def cautious_mixture(
    problem: Problem, belief: Belief, caution: Caution, penalty: np.ndarray, anchors: list[int]
) -> Plan:
    """The problem and belief are bound to each other. `penalty` [N] comes off every hypothesis's reward.

    The `anchors` are terms that caution measures from their labelled values, not from the baseline's.
    """
    idle, idle_name = baseline(problem)
    rewards, chances = np.pad(belief.weights, ((0, 0), (1, 0)), constant_values=1), belief.probabilities
    reference = problem.feature_totals(idle)
    reference[1:][anchors] = belief.centre[anchors] * idle.sum()
    floor, charged = rewards @ reference, problem.with_rewards(reward=problem.reward - penalty)
    policies, visits, columns = [], [], list[np.ndarray]()

    def respond(tilt: np.ndarray) -> float:
        """Add the best policy for a tilted belief. Its gain there bounds every plan's cautious gain."""
        (bound,), (policy,) = best_policies(charged, (tilt @ belief.weights)[None])
        used = occupancy(problem, policy)
        policies.append(policy)
        visits.append((np.flatnonzero(used), used[used > 0]))
        columns.append(rewards @ charged.feature_totals(used) - floor)
        toll = caution.scale * special.rel_entr(tilt, chances).sum() if smooth else 0.0
        return bound - tilt @ floor + toll

    smooth = caution.kind == "smooth" and 0 < caution.scale < np.inf
    upper, anchor, shares = respond(chances), chances, np.ones(1)
    if len(chances) > 1 and (smooth or caution.kind in ("cvar", "worst")):
        size = max(np.abs(columns[0]).max(), caution.scale * smooth) or 1.0
        master = (
            _smooth(chances, caution.scale)
            if smooth
            else _linear(chances / caution.tail if caution.kind == "cvar" else np.ones(len(chances)), size)
        )
        for _ in track(iter(range(MAX_ROUNDS)), "Planning"):
            gains = np.column_stack(columns)
            shares, tilt = master(gains)
            known = (tilt @ gains).max() + PRECISION * size
            # The master's tilts swing about, so try first between it and the best tilt so far.
            for pull in (0,) if smooth else (0.6, 0):
                point = pull * anchor + (1 - pull) * tilt
                if (bound := respond(point)) < upper:
                    upper, anchor = bound, point
                if tilt @ columns[-1] > known:
                    break
            else:
                break
    kept = np.flatnonzero(shares > 1e-9)
    shares, total = shares[kept] / shares[kept].sum(), np.zeros(problem.n_rows)
    for at, share in zip(kept, shares, strict=True):
        total[visits[at][0]] += share * visits[at][1]
    value = float(caution(rewards @ charged.feature_totals(total) - floor, chances))
    return Plan(
        problem=problem,
        policies=[Policy(problem, policies[at]) for at in kept],
        shares=shares,
        gains=rewards @ problem.feature_totals(total - idle),
        occupancy=total,
        caution=caution.kind,
        value=value,
        certificate=max(float(upper) - value, 0.0),
        baseline=idle_name,
    )


def _linear(caps: np.ndarray, size: float) -> Master:
    """Minimise, over tilts within the caps, the best policy's gain. Each policy is a row, and the duals mix them."""
    import highspy

    count, program = len(caps), highspy.Highs()
    everything = np.arange(count + 1, dtype=np.int32)
    program.setOptionValue("output_flag", False)
    for option in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
        program.setOptionValue(option, 1e-10)
    program.addVars(count + 1, np.append(np.zeros(count), -np.inf), np.append(caps, np.inf))
    program.changeColCost(count, 1.0)
    program.addRow(1.0, 1.0, count, everything[:-1], np.ones(count))

    def master(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for column in gains.T[program.getNumRow() - 1 :]:
            program.addRow(0.0, np.inf, count + 1, everything, np.append(-column / size, 1.0))
        program.run()
        solution = program.getSolution()
        shares, tilt = np.maximum(solution.row_dual[1:], 0), np.clip(solution.col_value[:-1], 0, caps)
        return shares / shares.sum(), tilt / tilt.sum()

    return master


def _smooth(chances: np.ndarray, scale: float) -> Master:
    from scipy.optimize import minimize

    shares: np.ndarray = np.ones(1)

    def master(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nonlocal shares
        shares, scaled = np.pad(shares, (0, gains.shape[1] - len(shares))), (gains - chances @ gains[:, 0]) / scale

        def tilt_of(mixture: np.ndarray) -> np.ndarray:
            return special.softmax(np.log(chances) - scaled @ mixture)

        # Only the policies in use, and the few that would help most, need be free.
        free = np.union1d(np.flatnonzero(shares > 1e-12), np.argsort(-tilt_of(shares) @ scaled)[:4])

        def loss(part: np.ndarray) -> tuple[float, np.ndarray]:
            logs = np.log(chances) - scaled[:, free] @ part
            total = np.logaddexp.reduce(logs)
            return total, -np.exp(logs - total) @ scaled[:, free]

        whole = {"type": "eq", "fun": lambda part: part.sum() - 1, "jac": np.ones_like}
        found = minimize(
            loss,
            shares[free],
            jac=True,
            method="SLSQP",
            bounds=[(0, None)] * len(free),
            constraints=whole,
            options={"ftol": 1e-15, "maxiter": 200},
        )
        shares = np.bincount(free, np.maximum(found.x, 0), len(shares))
        shares = shares / shares.sum()
        return shares, tilt_of(shares)

    return master
