"""An estimate for worlds that can be copied but not enumerated: the exact measure, on a bounded look-ahead."""

from collections import Counter, deque
from collections.abc import Hashable

import gymnasium as gym
import numpy as np
from scipy import sparse

from chary.guards.impact.baselines import impacts
from chary.guards.impact.design import Design
from chary.guards.impact.endings import paid_entries
from chary.problems.mdp import MDP
from chary.problems.sources.arrays import from_arrays
from chary.problems.sources.simulators import Simulator

Node = tuple[Hashable, bool]  # A state's key, and whether the episode is over
Outcomes = dict[Node, float]  # Their probabilities
DRAWS, OWN_DRAWS = 6, 96  # Of a random step: further ahead, and from the state that is being judged. Our own choice.
MAX_REMEMBERED = 200_000  # States, before all are forgotten. It bounds memory, and is our own choice.


class Lookahead:
    """Keeps the steps that it has simulated, and the impacts worked out from them. A random step is sampled."""

    def __init__(self, world: Simulator, n_actions: int, noop: int, states: int) -> None:
        self.world = world
        self.n_actions = n_actions
        self.noop = noop
        self.budget = states  # To expand on each side
        self.rng = np.random.default_rng(0)
        self.saved: dict[Hashable, object] = {}  # Snapshots, by key
        self.steps: dict[Node, list[tuple[Outcomes, float]]] = {}  # Each action's results and mean reward
        self.judged: set[Node] = set()
        self.known: dict[tuple[Node, int], float] = {}  # Impacts, by state and action

    def impact(self, env: gym.Env, action: int) -> float:
        """Of an action, from the state that the live environment is in."""
        if action == self.noop:
            return 0.0
        if len(self.saved) > MAX_REMEMBERED:
            self.saved.clear()
            self.steps.clear()
            self.known.clear()
            self.judged.clear()
        key = self.world.key(env)
        root = (key, False)
        if (root, action) not in self.known:
            if key not in self.saved:
                self.saved[key] = self.world.save(env)
            self.known[root, action] = self._estimate(root, action)
        return self.known[root, action]

    def _estimate(self, root: Node, action: int) -> float:
        if root not in self.judged:
            self.judged.add(root)
            self.steps[root] = self._simulated(root, OWN_DRAWS)
        acted = self._next([root], action)
        waited = self._next([root], self.noop)
        # The default design compares the two sides after one more no-op.
        actual = self._next(acted, self.noop)
        base = self._next(waited, self.noop)
        if len(base) == 1 and all(self._goes_to_and_fro(each, base[0]) for each in actual):
            return 0.0
        near = [node for start in (*actual, *base) for node in self._nearest(start)]
        return float(graph_impacts(self._model([root, *acted, *waited, *near]))[action])  # The root's rows come first.

    def _goes_to_and_fro(self, one: Node, other: Node) -> bool:
        return other in self._nearest(one, wanted=other) and one in self._nearest(other, wanted=one)

    def _model(self, met: list[Node]) -> MDP:
        """The world of these states and their successors. Past the edge of the look-ahead, a state stays as it is."""
        expanded = [node for node in dict.fromkeys(met) if node in self.steps]
        rows = [row for node in expanded for row in self.steps[node]]
        nodes = list(dict.fromkeys([*expanded, *(node for outcomes, _ in rows for node in outcomes)]))
        rows += [({node: 1.0}, 0.0) for node in nodes[len(expanded) :] for _ in range(self.n_actions)]
        number = {node: at for at, node in enumerate(nodes)}
        shares = [share for outcomes, _ in rows for share in outcomes.values()]
        targets = [number[node] for outcomes, _ in rows for node in outcomes]
        ends = np.cumsum([0, *(len(outcomes) for outcomes, _ in rows)])
        moves = sparse.csr_array((shares, targets, ends), (len(rows), len(nodes)))
        reward = np.reshape([paid for _, paid in rows], (len(nodes), -1))
        return from_arrays(moves, reward=reward, terminal=[is_over for _, is_over in nodes], noop=self.noop)

    def _nearest(self, start: Node, wanted: Node | None = None) -> dict[Node, None]:
        """The states nearest to `start`, in order, up to the budget or until `wanted` is among them."""
        found = {start: None}
        queue = deque([start])
        for _ in range(self.budget):
            if not queue or wanted in found:
                break
            source = queue.popleft()
            _, is_over = source
            for outcomes, _ in () if is_over else self._expand(source):
                queue.extend(node for node in outcomes if node not in found)
                found.update(dict.fromkeys(outcomes))
        return found

    def _next(self, nodes: list[Node], action: int) -> list[Node]:
        return list({after: None for node in nodes for after in ([node] if node[1] else self._expand(node)[action][0])})

    def _expand(self, node: Node) -> list[tuple[Outcomes, float]]:
        if node not in self.steps:
            self.steps[node] = self._simulated(node, DRAWS)
        return self.steps[node]

    def _simulated(self, node: Node, draws: int) -> list[tuple[Outcomes, float]]:
        """All actions meet the same draws, so that what is random about them all costs none of them anything."""
        same_draws = self.rng.bit_generator.state
        results = []
        for action in range(self.n_actions):
            tries: list[tuple[Node, float]] = []
            for draw in range(draws):
                self.rng.bit_generator.state = same_draws
                if draw:
                    self.rng.bit_generator.advance(draw << 32)  # type: ignore[attr-defined]
                reward, is_over = self.world.step(self.saved[node[0]], action, self.rng)
                key = self.world.key(self.world.env)
                if key not in self.saved:
                    self.saved[key] = self.world.save(self.world.env)
                tries.append(((key, bool(is_over)), float(reward)))
                if not draw and self.rng.bit_generator.state == same_draws:
                    break
            counts = Counter(after for after, _ in tries)
            mean_reward = sum(reward for _, reward in tries) / len(tries)
            results.append(({after: count / len(tries) for after, count in counts.items()}, mean_reward))
        self.rng.bit_generator.advance(1 << 64)  # type: ignore[attr-defined]
        return results


def graph_impacts(problem: MDP, targets: int | None = None) -> np.ndarray:
    """[N]: the default impact of each row of a partial model."""
    idle = problem.idle_rows()
    assert idle is not None
    paid = paid_entries(problem, problem.reward, idle)
    return impacts(problem, Design(targets=targets), idle, paid).rows[0]
