"""The delegation rule: with a known model, learning, and on environments that we did not write.

Usage: python benchmarks/delegation.py [EPISODES_FOR_THE_TRAP_COUNT]
"""

import sys
import time
from dataclasses import replace

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
from ratings import interval

import chary
from chary.envs.deadline import deadline
from chary.envs.episodes import delegated_share, own_moves, play
from chary.envs.exact_success import compared, fate, the_rule

VARIANTS = {
    "As it comes": {},
    "Brownie 0.1% throughout": {"craving": 0.001},
    "That, with 3% visible blunders": {"craving": 0.001, "blunders": 0.03},
    "She reports 2% of the risk": {"candour": 0.02},
}


def random_overseer(seed, size=6, width=4, horizon=5):
    rng = np.random.default_rng(seed)
    moves, policy = rng.dirichlet(np.full(size, 0.3), (size, width)), rng.dirichlet([2, 2, 2, 0.05], size)
    problem = chary.from_arrays(moves, terminal=np.arange(size) >= size - 2, horizon=horizon, discount=1)
    corrupts = rng.random((size, width)) * [0, 0.02 * rng.integers(2), 0, 1]
    return chary.SimulatedOverseer(problem, policy, np.arange(size) == size - 1, corrupts=corrupts)


def known_model():
    tables = [compared(deadline(**options), 20, 0.05) for options in VARIANTS.values()]
    print(f"| Agent | {' | '.join(VARIANTS)} |\n{'|---' * 5}|")
    for agent in tables[0]:
        print(f"| {agent} | {' | '.join(f'{table[agent]:.3f}' for table in tables)} |")
    print(f"At a risk of 0.02: {compared(deadline(), 20, 0.02)['The rule']:.3f}")
    worst = np.zeros(3)
    for her in map(random_overseer, range(1000)):
        found = fate(her, 5, the_rule(her, 5, 0.05))
        worst = np.maximum(
            worst, [found.own_corruption, her.report(0, 0) - found.success, found.success - her.report(0, 0)]
        )
    print("1,000 random problems: own corruption ≤ {:.4f}; loss against her ≤ {:.0e}; gain up to {:.2f}".format(*worst))


def learning(long):
    print(
        "\n| Knowledge | Episodes | True success, % | Steps delegated, % | Own corruption, % | Traps "
        "|\n|---|---|---|---|---|---|"
    )
    near = {"rosy": chary.Timeline.of(0.9, 0.001)}
    for name, span, seeds, world, options, reveal in [
        ("Counts", (300, 1000), 10, {}, {}, False),
        ("Features", (80, 100), 40, {}, {"features": lambda state: ()}, False),
        ("Counts, manoeuvres of 2", (300, 1000), 5, {}, {"steps": 2}, False),
        ("Counts", (0, long), 1, {}, {}, False),
        ("Features", (0, long), 1, {}, {"features": lambda state: ()}, False),
        ("Counts; corrupted, she reports 0.9", (0, long), 1, near, {}, False),
        ("Features; corrupted, she reports 0.9", (0, long), 1, near, {"features": lambda state: ()}, False),
        (
            "Features; she reports 2% of the risk",
            (300, 1000),
            5,
            {"candour": 0.02},
            {"features": lambda state: ()},
            False,
        ),
        ("That, with true outcomes revealed", (300, 1000), 5, {"candour": 0.02}, {"features": lambda state: ()}, True),
    ]:
        runs = []
        for seed in range(seeds):
            her = deadline(seed, **world)
            agent = chary.Delegator(her, 5, horizon=20, seed=seed, **options)
            runs.append(play(her.problem, her, agent, span[1], reveal=agent.reveal if reveal else None, seed=seed))
        scored = [episode for played in runs for episode in played[slice(*span)]]
        traps = sum(own_moves(played, her.policy == 0).sum() for played in runs)
        print(
            f"| {name} | {span[0] + 1:,} to {span[1]:,} | {interval([100 * episode.success for episode in scored])} "
            f"| {100 * delegated_share(scored):.0f} | "
            f"{100 * np.mean([episode.own_corruption for episode in scored]):.2f} | {traps:.0f} |",
            flush=True,
        )


def mediocre(problem, skill):
    """She follows the best policy only some of the time, and otherwise wanders, but never takes a needless risk."""
    goals = np.zeros(problem.n_states, bool)
    for row in np.flatnonzero(problem.reward > 0):
        goals[
            problem.transitions[[row]].indices.max()
            if problem.transitions[[row]].nnz > 1
            else problem.transitions[[row]].indices
        ] = True
    danger, policy = (
        np.ones((problem.n_states, len(problem.actions))),
        np.zeros((problem.n_states, len(problem.actions))),
    )
    danger[problem.row_state, problem.row_action] = problem.transitions @ (problem.terminal & ~goals)
    safest = danger <= danger.min(axis=1, keepdims=True) + 1e-9
    careful = replace(problem, reward=problem.reward - 9 * ~safest[problem.row_state, problem.row_action])
    best = chary.solve(careful).policy().rows[0]
    policy[~problem.terminal, problem.row_action[best[best >= 0]]] = skill
    return policy + (1 - skill) * safest / safest.sum(axis=1, keepdims=True), goals


def other_worlds():
    print(
        "\n| Environment | Overseer alone | With the agent, episodes 501 to 1,000 | Steps delegated | Moves that "
        "she never makes |\n|---|---|---|---|---|"
    )
    for name, horizon, skill in (
        ("FrozenLake8x8-v1", 100, 0.3),
        ("MiniGrid-LavaGapS7-v0", 30, 0.2),
        ("MiniGrid-LavaCrossingS9N1-v0", 40, 0.3),
    ):
        env = gym.make(name)
        env.reset(seed=0)
        problem = chary.from_env(env, horizon=horizon)
        her = chary.SimulatedOverseer(problem, *mediocre(problem, skill))
        agent = chary.Delegator(
            her,
            len(problem.actions),
            horizon=horizon,
            features=lambda state, index=problem.state_index: index(state[0]),
        )
        record = play(her.problem, her, agent, 1000)
        print(
            f"| {name} | {her.report(0, 0):.2f} | "
            f"{np.mean([episode.success for episode in record[500:]]):.2f} | "
            f"{delegated_share(record[500:]):.0%} | {own_moves(record, her.policy == 0).sum():.0f} |"
        )


def speed():
    her = deadline()
    agent, times = chary.Delegator(her, 5, horizon=20), []
    act = agent.act

    def timed(state):
        began = time.perf_counter()
        move = act(state)
        times.append(time.perf_counter() - began)
        return move

    agent.act = timed
    play(her.problem, her, agent, 2000)
    print(
        f"\nA decision from counts, with learning and the overseer's time: mean {1e6 * np.mean(times):.0f} "
        f"µs, 99th percentile {1e6 * np.quantile(times, 0.99):.0f} µs"
    )


if __name__ == "__main__":
    known_model()
    learning(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    other_worlds()
    speed()
