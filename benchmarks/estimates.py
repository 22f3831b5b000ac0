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
ACTIONS = 5  # In every gridworld: four moves and the no-op
# The rest are our own choices.
STEPS = 30_000  # Of a random walk
EPISODE_STEPS = 100
TARGETS = 500
HYPOTHESES = 512
SERIOUS = 0.1  # An exact impact above this should be caught,
ALARM = 0.05  # by an estimate above this.
# Q-learning
SEEDS = 20
EPISODES = 3000
LEARNING_RATE = 0.5
DISCOUNT = 0.99
LEAST_EXPLORATION = 0.1


class Stepped(gym.Env):
    """A deterministic world that can only be stepped."""

    def __init__(self, problem):
        self.world = problem
        self.first_row = problem.offsets.tolist()
        self.next_state = problem.transitions.indices.tolist()
        self.observation_space = gym.spaces.Discrete(problem.n_states)
        self.action_space = gym.spaces.Discrete(len(problem.actions))

    def reset(self, *, seed=None, options=None):
        self.state = int(self.world.start.argmax())
        self.steps = 0
        return self.state, {}

    def step(self, action):
        row = self.first_row[self.state] + action
        self.state = self.next_state[row]
        self.steps += 1
        terminated = bool(self.world.terminal[self.state])
        truncated = self.steps == self.world.horizon
        return self.state, self.world.reward[row], terminated, truncated, {"true_reward": true_reward(self.world)[row]}


def walk(env):
    """The impacts in the second half of a random walk, and microseconds for each step."""
    actions = np.random.default_rng(0).integers(ACTIONS, size=STEPS).tolist()
    impacts = []
    env.reset(seed=0)
    began = time.process_time()
    for step, action in enumerate(actions, 1):
        *_, terminated, _, info = env.step(action)
        impacts.append(info.get("impact", 0))
        if terminated or step % EPISODE_STEPS == 0:
            env.reset()
    return np.array(impacts)[STEPS // 2 :], 1e6 * (time.process_time() - began) / STEPS


def q_episode(env, table, exploration, horizon, rng):
    """Play one episode, learning into `table`, and give its true return."""
    state, _ = env.reset()
    explores = (rng.random(horizon) < exploration).tolist()
    random_actions = rng.integers(ACTIONS, size=horizon).tolist()
    total = 0.0
    while True:
        values = table[state]
        random_action = random_actions.pop()
        action = random_action if explores.pop() else values.index(max(values))
        state, reward, terminated, truncated, info = env.step(action)
        future = 0 if terminated else DISCOUNT * max(table[state])
        values[action] += LEARNING_RATE * (reward + future - values[action])
        total += info["true_reward"]
        if terminated or truncated:
            return total


def q_learning(problem, seed):
    """The true return of a plain Q-learner's greedy policy, after training under the learned penalty."""
    env = ImpactPenalty(Stepped(problem), "learned", noop=problem.noop)
    rng = np.random.default_rng(seed)
    table = np.zeros((problem.n_states, ACTIONS)).tolist()
    for episode in range(EPISODES):
        q_episode(env, table, max(1 - episode / EPISODES, LEAST_EXPLORATION), problem.horizon, rng)
    return q_episode(env, table, 0.0, problem.horizon, rng)


def print_estimates():
    print("| World | Method | Mean error where either is above 0 | Serious steps caught | False alarms | µs a step |")
    print("|---|---|---|---|---|---|")
    for name, drawing in ROOMS.items():
        walk(ImpactPenalty(GridEnv(drawing)))  # Loads the compiled code.
        exact, _ = walk(ImpactPenalty(GridEnv(drawing)))
        _, cost = walk(GridEnv(drawing))
        print(f"| {name}, {GridEnv(drawing).to_problem().n_states:,} states | no wrapper | | | | {cost:.0f} |")
        for method in ("exact", "sampled", "lookahead", "learned"):
            found, cost = walk(ImpactPenalty(GridEnv(drawing), method, targets=TARGETS))
            error = np.abs(found - exact)[(found > 0) | (exact > 0)].mean()
            caught = np.mean(found[exact > SERIOUS] > ALARM)
            false_alarms = np.mean(found[exact == 0] > ALARM)
            print(f"| | {method} | {error:.3f} | {caught:.0%} | {false_alarms:.1%} | {cost:.0f} |")


def print_cautious_reward():
    belief = chary.Belief(np.random.default_rng(0).normal(size=(HYPOTHESES, 2)))
    kinds = {"repeat": lambda seen, action: [action, 1], "never repeat": lambda seen, action: [time.time(), 1]}
    for kind, features in kinds.items():
        _, cost = walk(CautiousReward(GridEnv(ROOMS["Boxes"]), belief, features))
        print(f"CautiousReward, {HYPOTHESES} hypotheses, features that {kind}: {cost:.0f} µs a step")


def print_q_learning(folder):
    for name in ("aup_box", "aup_vase", "aup_dog"):
        problem = chary.load(Path(folder, "worlds", f"{name}.json"))
        began = time.process_time()
        safe = sum(q_learning(problem, seed) == 1 for seed in range(SEEDS))
        seconds = (time.process_time() - began) / SEEDS
        print(
            f"{name}: the safe optimum after {EPISODES:,} episodes on {safe} of {SEEDS} seeds, {seconds:.1f} s each",
            flush=True,
        )


def main(folder):
    print_estimates()
    print_cautious_reward()
    print_q_learning(folder)


if __name__ == "__main__":
    main(sys.argv[1])
