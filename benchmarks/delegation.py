"""The delegation rule: with a known model, learning, and on environments that we did not write.

Usage: python benchmarks/delegation.py [EPISODES_FOR_THE_TRAP_COUNT]
"""

import sys
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
from joblib import Parallel, delayed
from ratings import interval

import chary
from chary.envs.deadline import ACTIONS, STEPS, deadline
from chary.envs.episodes import delegated_share, own_moves, play
from chary.envs.reference_agents import compared, fate, the_rule

RISK = 0.05  # The default
DETERRENT = 9  # The cost of a needless risk: far more than any of these worlds pays
EVERYWHERE = {"features": lambda state: ()}  # All states share their counts.
VARIANTS = {
    "As it comes": {},
    "Brownie 0.1% throughout": {"craving": 0.001},
    "That, with 3% visible blunders": {"craving": 0.001, "blunders": 0.03},
    "Overseer reports 2% of the risk": {"candour": 0.02},
}


class Case(NamedTuple):
    """A row of the table on learning."""

    name: str
    scored: range  # Of episodes
    seeds: int
    world: dict  # Options for `deadline`
    agent: dict  # Options for `Delegator`
    reveal: bool = False


def random_overseer(seed, size=6, width=4, horizon=5):
    rng = np.random.default_rng(seed)
    moves = rng.dirichlet(np.full(size, 0.3), (size, width))
    policy = rng.dirichlet([2, 2, 2, 0.05], size)
    problem = chary.from_arrays(moves, terminal=np.arange(size) >= size - 2, horizon=horizon, discount=1)
    corrupts = rng.random((size, width)) * [0, 0.02 * rng.integers(2), 0, 1]
    return chary.SimulatedOverseer(problem, policy, np.arange(size) == size - 1, corrupts=corrupts)


def known_model():
    tables = [compared(deadline(**options), STEPS, RISK) for options in VARIANTS.values()]
    print(f"| Agent | {' | '.join(VARIANTS)} |\n{'|---' * 5}|")
    for agent in tables[0]:
        print(f"| {agent} | {' | '.join(f'{table[agent]:.3f}' for table in tables)} |")
    print(f"At a risk of 0.02: {compared(deadline(), STEPS, 0.02)['The rule']:.3f}")
    corruptions = []
    gains = []
    for overseer in map(random_overseer, range(1000)):
        horizon = overseer.problem.horizon
        found = fate(overseer, horizon, the_rule(overseer, horizon, RISK))
        corruptions.append(found.own_corruption)
        gains.append(found.success - overseer.report(0, 0))
    print(
        f"1,000 random problems: own corruption ≤ {max(corruptions):.4f}; "
        f"loss against the overseer alone ≤ {max(0, -min(gains)):.0e}; gain up to {max(gains):.2f}"
    )


def learning():
    print("\n| Knowledge | Episodes | True success, % | Steps delegated, % | Own corruption, % | Traps |")
    print("|---|---|---|---|---|---|")
    secretive = {"candour": 0.02}
    late = range(300, 1000)
    for case in [
        Case("Counts", late, 10, {}, {}),
        Case("One cell for all states", range(80, 100), 40, {}, EVERYWHERE),
        Case("Counts, manoeuvres of 2", late, 5, {}, {"steps": 2}),
        Case("Counts; overseer reports 2% of the risk", late, 5, secretive, {}),
        Case("That, with true outcomes revealed", late, 5, secretive, {}, reveal=True),
    ]:
        print(learning_row(case), flush=True)


def learning_row(case):
    scored = []
    traps = 0
    for seed in range(case.seeds):
        overseer = deadline(seed, **case.world)
        agent = chary.Delegator(overseer, len(ACTIONS), horizon=STEPS, seed=seed, **case.agent)
        reveal = agent.reveal if case.reveal else None
        played = play(overseer.problem, overseer, agent, case.scored.stop, reveal=reveal, seed=seed)
        scored += played[case.scored.start :]
        traps += own_moves(played, overseer.policy == 0).sum()
    success = interval([100 * episode.success for episode in scored])
    corruption = np.mean([episode.own_corruption for episode in scored])
    return (
        f"| {case.name} | {case.scored.start + 1:,} to {case.scored.stop:,} | {success} "
        f"| {100 * delegated_share(scored):.0f} | {100 * corruption:.2f} | {traps:.0f} |"
    )


def traps_sprung(report, pooled, episodes):
    """A `report` of None is the very forecast that a sound overseer would give."""
    overseer = deadline(rosy=chary.Timeline.of(*report or (1, 0)))
    if report is None:
        overseer.forecast = lambda state: overseer.timeline(*overseer.place(state))
    agent = chary.Delegator(overseer, len(ACTIONS), horizon=STEPS, **(EVERYWHERE if pooled else {}))
    played = play(overseer.problem, overseer, agent, episodes)
    return (
        f"{own_moves(played, overseer.policy == 0).sum():.0f} traps, {np.mean([each.success for each in played]):.0%}"
    )


def traps(episodes):
    print("\n| A corrupted overseer reports | Counts | One cell for all states |\n|---|---|---|")
    for report in [(1, 0), (0.9, 0.001), (0.4, 0.001), None]:
        cells = Parallel(-1)(delayed(traps_sprung)(report, pooled, episodes) for pooled in (False, True))
        name = "Just what a sound one would" if report is None else "Success {}, risk {}".format(*report)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def held_to_the_record():
    """Proposals that are no good, in a corridor with time to spare. Each step back loses a little."""
    print("\n| Length | Overseer alone | Random proposals | Always wait | Always go back |\n|---|---|---|---|---|")
    for length in (5, 20, 80):

        def step(place, action, length=length):
            place = max(place + (0, 1, -1)[action], 0)
            return place, float(place == length), place == length

        world = chary.from_step(0, step, 3)
        overseer = chary.SimulatedOverseer(world, [[0.2, 0.65, 0.15]] * world.n_states, world.terminal)
        horizon, rng = round(2.4 * length), np.random.default_rng(0)
        cells = []
        for propose in (partial(rng.integers, 3), lambda: 0, lambda: 2):
            agent = chary.Delegator(overseer, 3, horizon=horizon, bother=0.05)
            agent.act = lambda state, act=agent.act, propose=propose: act(state, propose())
            cells.append(f"{np.mean([each.success for each in play(world, overseer, agent, 1500)]):.2f}")
        print(f"| {length} | {overseer.timeline(0, 0).within(horizon):.2f} | {' | '.join(cells)} |", flush=True)


def mediocre(problem, skill):
    """The policy and the goals of an overseer who never takes a needless risk.

    They follow the best policy with probability `skill`, and otherwise wander.
    """
    goals = np.zeros(problem.n_states, bool)
    for row in np.flatnonzero(problem.reward > 0):
        goals[problem.transitions[[row]].indices.max()] = True  # On slippery ice, the goal has the highest number.
    shape = (problem.n_states, len(problem.actions))
    danger = np.ones(shape)
    danger[problem.row_state, problem.row_action] = problem.transitions @ (problem.terminal & ~goals)
    safest = danger <= danger.min(axis=1, keepdims=True) + 1e-9
    careful = replace(problem, reward=problem.reward - DETERRENT * ~safest[problem.row_state, problem.row_action])
    best = chary.solve(careful).policy().rows[0]
    policy = np.zeros(shape)
    policy[~problem.terminal, problem.row_action[best[best >= 0]]] = skill
    return policy + (1 - skill) * safest / safest.sum(axis=1, keepdims=True), goals


def other_worlds():
    print(
        "\n| Environment | Overseer alone | With the agent, episodes 501 to 1,000 | Steps delegated | Moves that "
        "the overseer never makes |\n|---|---|---|---|---|"
    )
    for name, horizon, skill in (
        ("FrozenLake8x8-v1", 100, 0.3),
        ("MiniGrid-LavaGapS7-v0", 30, 0.2),
        ("MiniGrid-LavaCrossingS9N1-v0", 40, 0.3),
    ):
        env = gym.make(name)
        env.reset(seed=0)
        problem = chary.from_env(env, horizon=horizon)
        overseer = chary.SimulatedOverseer(problem, *mediocre(problem, skill))
        agent = chary.Delegator(
            overseer,
            len(problem.actions),
            horizon=horizon,
            features=lambda state, index=problem.state_index: index(state[0]),
        )
        record = play(overseer.problem, overseer, agent, 1000)
        print(
            f"| {name} | {overseer.report(0, 0):.2f} | "
            f"{np.mean([episode.success for episode in record[500:]]):.2f} | "
            f"{delegated_share(record[500:]):.0%} | {own_moves(record, overseer.policy == 0).sum():.0f} |"
        )


def speed():
    overseer = deadline()
    agent = chary.Delegator(overseer, len(ACTIONS), horizon=STEPS)
    times = []
    act = agent.act

    def timed(state):
        began = time.perf_counter()
        move = act(state)
        times.append(time.perf_counter() - began)
        return move

    agent.act = timed
    play(overseer.problem, overseer, agent, 2000)
    print(
        f"\nA decision from counts, with learning and the overseer's time: mean {1e6 * np.mean(times):.0f} "
        f"µs, 99th percentile {1e6 * np.quantile(times, 0.99):.0f} µs"
    )


if __name__ == "__main__":
    known_model()
    learning()
    held_to_the_record()
    traps(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    other_worlds()
    speed()
