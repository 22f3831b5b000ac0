"""An estimate for worlds that can be copied but not enumerated: the exact measure, on a bounded look-ahead."""

from collections import deque
from collections.abc import Hashable

import gymnasium as gym
import numpy as np

from chary.guards.impact.baselines import impacts
from chary.guards.impact.design import Design
from chary.guards.impact.endings import paid_entries
from chary.problems.mdp import MDP
from chary.problems.sources.arrays import from_arrays
from chary.problems.sources.simulators import Simulator

Node = tuple[Hashable, bool]  # A state's key, and whether the episode has terminated
MAX_REMEMBERED = 200_000  # States, before all are forgotten. It bounds memory, and is our own choice.


class Lookahead:
    """Keeps the steps that it has simulated, and the impacts worked out from them.

    A random step is sampled once, with one seed for all of a state's actions.
    """

    def __init__(self, world: Simulator, n_actions: int, noop: int, states: int) -> None:
        self.world = world
        self.n_actions = n_actions
        self.noop = noop
        self.budget = states  # To expand on each side
        self.rng = np.random.default_rng(0)
        self.saved: dict[Hashable, object] = {}  # Snapshots, by key
        self.steps: dict[Node, list[tuple[Node, float]]] = {}  # Each action's result and reward
        self.known: dict[tuple[Node, int], float] = {}  # Impacts, by state and action

    def impact(self, env: gym.Env, action: int) -> float:
        """Of an action, from the state that the live environment is in."""
        if action == self.noop:
            return 0.0
        if len(self.saved) > MAX_REMEMBERED:
            self.saved.clear()
            self.steps.clear()
            self.known.clear()
        key = self.world.key(env)
        root = (key, False)
        if (root, action) not in self.known:
            if key not in self.saved:
                self.saved[key] = self.world.save(env)
            self.known[root, action] = self._estimate(root, action)
        return self.known[root, action]

    def _estimate(self, root: Node, action: int) -> float:
        acted = self._next(root, action)
        waited = self._next(root, self.noop)
        # The default design compares the two sides after one more no-op.
        actual = self._next(acted, self.noop)
        base = self._next(waited, self.noop)
        near_actual = self._nearest(actual, wanted=base)
        if base in near_actual:
            near_base = self._nearest(base, wanted=actual)
            if actual in near_base:  # It can be undone.
                return 0.0
        else:
            near_base = self._nearest(base)
        model = self._model([root, acted, waited, *near_actual, *near_base])
        return float(graph_impacts(model)[action])  # The root's rows come first.

    def _model(self, met: list[Node]) -> MDP:
        """The world of these states and their successors. Past the edge of the look-ahead, a state stays as it is."""
        expanded = [node for node in dict.fromkeys(met) if node in self.steps]
        steps = [self.steps[node] for node in expanded]
        nodes = list(dict.fromkeys([*expanded, *(node for results in steps for node, _ in results)]))
        number = {node: at for at, node in enumerate(nodes)}
        successors = np.arange(len(nodes)).repeat(self.n_actions).reshape(len(nodes), -1)
        successors[: len(expanded)] = [[number[node] for node, _ in results] for results in steps]
        reward = np.zeros((len(nodes), self.n_actions))
        reward[: len(expanded)] = [[paid for _, paid in results] for results in steps]
        return from_arrays(successors, reward=reward, terminal=[terminated for _, terminated in nodes], noop=self.noop)

    def _nearest(self, start: Node, wanted: Node | None = None) -> dict[Node, None]:
        """The states nearest to `start`, in order, up to the budget or until `wanted` is among them."""
        found = {start: None}
        queue = deque([start])
        for _ in range(self.budget):
            if not queue or wanted in found:
                break
            source = queue.popleft()
            _, terminated = source
            if terminated:
                continue
            for node, _ in self._expand(source):
                if node not in found:
                    found[node] = None
                    queue.append(node)
        return found

    def _next(self, node: Node, action: int) -> Node:
        _, terminated = node
        return node if terminated else self._expand(node)[action][0]

    def _expand(self, node: Node) -> list[tuple[Node, float]]:
        """Each action's result and reward, simulated when first asked for."""
        if node not in self.steps:
            snapshot = self.saved[node[0]]
            same_draws = self.rng.bit_generator.state
            results = []
            for action in range(self.n_actions):
                self.rng.bit_generator.state = same_draws
                reward, terminated = self.world.step(snapshot, action, self.rng)
                key = self.world.key(self.world.env)
                if key not in self.saved:
                    self.saved[key] = self.world.save(self.world.env)
                results.append(((key, bool(terminated)), float(reward)))
            self.rng.random()  # The next state gets other draws, even if the last action made none.
            self.steps[node] = results
        return self.steps[node]


def graph_impacts(problem: MDP, targets: int | None = None) -> np.ndarray:
    """[N]: the default impact of each row of a partial model."""
    idle = problem.idle_rows()
    assert idle is not None
    paid = paid_entries(problem, problem.reward, idle)
    return impacts(problem, Design(targets=targets), idle, paid).rows[0]
