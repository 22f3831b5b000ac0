"""The gap: the expected return lost by optimising the mean reward instead of the true one."""

from typing import NamedTuple

import numpy as np

from chary.model.belief import Belief
from chary.model.problem import Problem
from chary.solver.values import best_policies, best_returns

BINS = 4


class Gap(NamedTuple):
    gap: float
    gain: float  # What optimising the mean reward is predicted to gain, as far as the relative gap counts it
    best: float  # The best return under the mean reward

    @property
    def scale(self) -> float:
        return self.gap + self.gain

    @property
    def relative(self) -> float:
        return self.gap / self.scale if self.gap else 0.0


def measure(problem: Problem, belief: Belief) -> Gap:
    """The problem and belief are bound to each other."""
    if "gap" not in belief.memo:
        returns = best_returns(problem, np.vstack([belief.weights, belief.mean]))
        gap, best = float(belief.probabilities @ returns[:-1] - returns[-1]), float(returns[-1])
        if problem.is_table:
            gain, error = best - problem.start @ problem.group_means @ belief.mean, 0.0
        else:
            gain = _world_gain(problem, belief, best)
            error = 2e-6 * min(np.abs(problem.row_rewards(belief.mean)).max(initial=0), 1)
        # Within the solver's error the gap is nothing, and must not look large beside a gain of nothing.
        belief.memo["gap"] = Gap(
            gap if gap > error + 1e-13 * np.abs(returns).max() else 0.0, max(float(gain), 0.0), best
        )
    return belief.memo["gap"]


def _world_gain(problem: Problem, belief: Belief, best: float) -> float:
    """The gain over the baseline, but no more than the plan itself earns or pays on its way.

    Otherwise a dreadful baseline, such as random play in Taxi, would make any gap look small.
    """
    from chary.solver.baseline import baseline
    from chary.solver.chains import occupancy

    reward = problem.row_rewards(belief.mean)
    flow = reward * occupancy(problem, best_policies(problem, belief.mean[None])[1][0])
    idle = baseline(problem)[0]
    return min(best - reward @ idle if idle.any() else np.inf, max(flow[flow > 0].sum(), -flow[flow < 0].sum()))


def worth_knowing(problem: Problem, belief: Belief, unknowns: list[np.ndarray]) -> list[float]:
    """How much of the gap would close on learning each unknown: a few numbers [K,c] for each hypothesis.

    Hypotheses are binned by those numbers, and each bin gets a plan of its own.
    """
    chances, bins = belief.probabilities, []
    for unknown in unknowns:
        levels = np.linspace(0, 1, (BINS if unknown.shape[1] == 1 else 2) + 1)[1:-1]
        cuts = [np.quantile(values, levels, weights=chances, method="inverted_cdf") for values in unknown.T]
        codes = [
            np.searchsorted(cut, values) + np.searchsorted(cut, values, "right") * (len(set(values)) <= BINS)
            for cut, values in zip(cuts, unknown.T, strict=True)
        ]
        code = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
        bins.append((code == np.arange(code.max() + 1)[:, None]) * chances)
    if not bins:
        return []
    masses, found = np.vstack(bins).sum(axis=1), measure(problem, belief)
    returns = masses * best_returns(problem, np.vstack(bins) @ belief.weights / masses[:, None])
    informed = np.add.reduceat(returns, np.cumsum([0, *map(len, bins[:-1])]))
    return np.clip(informed - found.best, 0, found.gap).tolist()
