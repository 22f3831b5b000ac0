"""An estimate for worlds that can be copied but not enumerated: the exact measure, on a bounded look-ahead."""

from collections import deque
from collections.abc import Hashable
from typing import Any

import numpy as np

from chary.guards.impact.effects import impacts
from chary.guards.impact.measures import Design
from chary.guards.impact.task import paid_entries
from chary.problems.mdp import MDP
from chary.problems.sources.arrays import from_arrays
from chary.problems.sources.simulators import Simulator

Node = tuple[Hashable, bool]  # A state's key, and whether the episode has ended
MAX_REMEMBERED = 200_000


class Lookahead:
    """Remembers the steps that it has simulated.

    A random step is sampled once, with one seed for all of a state's actions.
    """

    def __init__(self, world: Simulator, n_actions: int, noop: int, states: int) -> None:
        self.world, self.n_actions, self.noop, self.budget = world, n_actions, noop, states
        self.rng = np.random.default_rng(0)
        self.saved: dict[Hashable, Any] = {}
        self.steps: dict[Node, list[tuple[Node, float]]] = {}
        self.known: dict[tuple[Node, int], float] = {}

    def impact(self, env: Any, action: int) -> float:
        if action == self.noop:
            return 0.0
        if len(self.saved) > MAX_REMEMBERED:
            self.saved, self.steps, self.known = {}, {}, {}
        root = (self.world.key(env), False)
        if (root, action) not in self.known:
            if root[0] not in self.saved:
                self.saved[root[0]] = self.world.save(env)
            self.known[root, action] = self._estimate(root, action)
        return self.known[root, action]

    def _estimate(self, root: Node, action: int) -> float:
        sides = [self._expand(root)[choice][0] for choice in (action, self.noop)]
        actual, base = (node if node[1] else self._expand(node)[self.noop][0] for node in sides)
        after = self._ball(actual, base)
        if base in after:
            before = self._ball(base, actual)
            if actual in before:  # It can be undone.
                return 0.0
        else:
            before = self._ball(base, None)
        inner = [node for node in dict.fromkeys([root, *sides, *after, *before]) if node in self.steps]
        nodes = list(dict.fromkeys([*inner, *(node for source in inner for node, _ in self.steps[source])]))
        number = {node: at for at, node in enumerate(nodes)}
        # Past the edge of the look-ahead, a state stays as it is.
        successors, reward = (
            np.arange(len(nodes)).repeat(self.n_actions).reshape(len(nodes), -1),
            np.zeros((len(nodes), self.n_actions)),
        )
        successors[: len(inner)] = [[number[node] for node, _ in self.steps[source]] for source in inner]
        reward[: len(inner)] = [[paid for _, paid in self.steps[source]] for source in inner]
        return float(
            graph_impacts(
                from_arrays(successors, reward=reward, terminal=[ended for _, ended in nodes], noop=self.noop)
            )[action]
        )

    def _ball(self, start: Node, wanted: Node | None) -> dict[Node, None]:
        """The states nearest to `start`, up to the budget, or until `wanted` is among them."""
        found, queue = {start: None}, deque([start])
        for _ in range(self.budget):
            if not queue or wanted in found:
                break
            for node, _ in () if (source := queue.popleft())[1] else self._expand(source):
                if node not in found:
                    found[node] = None
                    queue.append(node)
        return found

    def _expand(self, node: Node) -> list[tuple[Node, float]]:
        if node not in self.steps:
            luck, results = self.rng.bit_generator.state, []
            for action in range(self.n_actions):
                self.rng.bit_generator.state = luck
                reward, ended = self.world.step(self.saved[node[0]], action, self.rng)
                key = self.world.key(self.world.env)
                if key not in self.saved:
                    self.saved[key] = self.world.save(self.world.env)
                results.append(((key, bool(ended)), float(reward)))
            self.rng.random()
            self.steps[node] = results
        return self.steps[node]


def graph_impacts(problem: MDP, targets: int | None = None) -> np.ndarray:
    """[N]: the default impact of each row of a partial model."""
    idle = problem.idle_rows()
    assert idle is not None
    return impacts(problem, Design(targets=targets), idle, paid_entries(problem, problem.reward, idle))[0][0]
