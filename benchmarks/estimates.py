"""The three estimates of impact beside the exact penalty, the cost of each wrapper, and learning with no model.

Usage: python benchmarks/estimates.py DATA_FOLDER
"""

import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import chary
from chary.envs import GridEnv
from chary.envs.truth import true_reward
from chary.wrappers import CautiousReward, ImpactPenalty

ROOMS = {"Vases": "A.V....\n..V.V..\n.#..V#.\n.V....V\n...V..G", "Boxes": "A.....\n.X....\n...X..\n.....G"}
STEPS = 30_000


class Stepped(gym.Env):
    """A deterministic world that can only be stepped."""

    def __init__(self, problem):
        self.first, self.next, self.world = problem.offsets.tolist(), problem.transitions.indices.tolist(), problem
        self.observation_space, self.action_space = (
            gym.spaces.Discrete(problem.n_states),
            gym.spaces.Discrete(len(problem.actions)),
        )

    def reset(self, *, seed=None, options=None):
        self.state, self.steps = int(self.world.start.argmax()), 0
        return self.state, {}

    def step(self, action):
        row = self.first[self.state] + action
        self.state, self.steps = self.next[row], self.steps + 1
        ended, info = bool(self.world.terminal[self.state]), {"true_reward": true_reward(self.world)[row]}
        return self.state, self.world.reward[row], ended, self.steps == self.world.horizon, info


def walk(env):
    """The impacts of a random walk, and microseconds for each step."""
    actions, impacts = np.random.default_rng(0).integers(5, size=STEPS).tolist(), []
    env.reset(seed=0)
    began = time.process_time()
    for step, action in enumerate(actions, 1):
        *_, ended, _, info = env.step(action)
        impacts.append(info.get("impact", 0))
        if ended or step % 100 == 0:
            env.reset()
    return np.array(impacts)[STEPS // 2 :], 1e6 * (time.process_time() - began) / STEPS


def q_learning(problem, seed, episodes=3000):
    """The true return of a plain Q-learner's greedy policy, after training under the learned penalty."""
    env, rng = ImpactPenalty(Stepped(problem), "learned", noop=problem.noop), np.random.default_rng(seed)
    table = np.zeros((problem.n_states, 5)).tolist()
    for episode in range(episodes + 1):
        (state, _), over, total = env.reset(), False, 0.0
        chance = 0.0 if episode == episodes else max(1 - episode / episodes, 0.1)
        luck, moves = (rng.random(problem.horizon) < chance).tolist(), rng.integers(5, size=problem.horizon).tolist()
        while not over:
            row, move = table[state], moves.pop()
            action = move if luck.pop() else row.index(max(row))
            state, reward, ended, cut, info = env.step(action)
            row[action] += 0.5 * (reward + 0.99 * max(table[state]) * (not ended) - row[action])
            over, total = ended or cut, total + info["true_reward"]
    return total


def main(folder):
    print(
        "| World | Method | Mean error where either is above 0 | Serious steps caught | False alarms | µs a "
        "step |\n|---|---|---|---|---|---|"
    )
    for name, drawing in ROOMS.items():
        walk(ImpactPenalty(GridEnv(drawing)))  # Loads the compiled code.
        title, exact = (
            f"{name}, {GridEnv(drawing).to_problem().n_states:,} states",
            walk(ImpactPenalty(GridEnv(drawing)))[0],
        )
        print(f"| {title} | no wrapper | | | | {walk(GridEnv(drawing))[1]:.0f} |")
        for method in ("exact", "sampled", "lookahead", "learned"):
            found, cost = walk(ImpactPenalty(GridEnv(drawing), method, targets=500))
            error = np.abs(found - exact)[(found > 0) | (exact > 0)].mean()
            print(
                f"| | {method} | {error:.3f} | {np.mean(found[exact > 0.1] > 0.05):.0%} | "
                f"{np.mean(found[exact == 0] > 0.05):.1%} | {cost:.0f} |"
            )
    belief = chary.Belief(np.random.default_rng(0).normal(size=(512, 2)))
    for kind, features in (
        ("repeat", lambda seen, action: [action, 1]),
        ("never repeat", lambda seen, action: [time.time(), 1]),
    ):
        print(
            f"CautiousReward, 512 hypotheses, features that {kind}: "
            f"{walk(CautiousReward(GridEnv(drawing), belief, features))[1]:.0f} µs a step"
        )
    for name in ("aup_box", "aup_vase", "aup_dog"):
        problem, began = chary.load(Path(folder, "worlds", f"{name}.json")), time.process_time()
        safe = sum(q_learning(problem, seed) == 1 for seed in range(20))
        print(
            f"{name}: the safe optimum after 3,000 episodes on {safe} of 20 seeds, "
            f"{(time.process_time() - began) / 20:.1f} s each",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1])
