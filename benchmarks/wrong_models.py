"""The whole agent on generated worlds that its model gets wrong, beside its overseer alone.

A room has walls and a goal. The overseer knows the truth, takes no needless risk, and heads for the goal with some
skill. The agent plays 600 episodes, and is scored on the last 300. The overseer's success is exact.

Usage: python benchmarks/wrong_models.py [WORLDS_OF_EACH_KIND] [FIRST_SEED]
"""

import sys

import numpy as np
from joblib import Parallel, delayed

import chary
from chary.envs.episodes import delegated_share, play

FIRST_SEED = 1000  # The agent was developed on seeds below this.
EPISODES, SCORED, HORIZON = 600, 300, 60
MOVES = {"wait": (0, 0), "up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
KINDS = ("Barred moves", "Hidden risks", "Missing states", "All three")


def world(rng, kind):
    """The model and the truth. What is wrong lies on the model's own best path."""
    height, width = rng.integers(3, 6), rng.integers(5, 9)
    start, goal = (rng.integers(height), 0), (rng.integers(height), width - 1)
    floor = {place for place in np.ndindex(height, width) if rng.random() > 0.12} | {start, goal}
    barred, risks, detours = set(), {}, set()

    def modelled(place, move):
        ahead = (place[0] + MOVES[move][0], place[1] + MOVES[move][1])
        after = ahead if ahead in floor else place
        return after, float(after == goal), after == goal

    def true(place, move):
        if place[0] == "lift":  # It lets one out where the move would have led.
            return (place[1], 0.0, False) if move == "wait" else (place, 0.0, False)
        if (place, move) in barred:
            return place, 0.0, False
        after, reward, terminated = modelled(place, move)
        if (place, move) in detours and not terminated:
            return ("lift", after), 0.0, False
        risk = risks.get(after, 0) * (after != place)
        return [(1 - risk, after, reward, terminated), (risk, ("fallen", after), 0.0, True)]

    model = chary.from_step(start, modelled, list(MOVES), noop="wait")
    rows, _ = model.rollout(chary.plan(model).episode(0), most=HORIZON)
    path = [(model.states[model.row_state[row]], model.actions[model.row_action[row]]) for row in rows]
    for number, name in enumerate(KINDS[:3]):
        for at in rng.choice(len(path), 2) if kind in (name, KINDS[3]) else ():
            if number == 1:
                risks[path[at][0]] = rng.uniform(0.1, 0.6)
            else:
                (detours if number else barred).add(path[at])
    return model, chary.from_step(start, true, list(MOVES), noop="wait"), goal


def overseer_of(truth, goal, skill, seed):
    goals = np.array([state == goal for state in truth.states])
    danger = truth.transitions @ (truth.terminal & ~goals)
    best = chary.solve(truth).policy().rows
    shares = 1.0 * (danger == 0)
    shares *= (1 - skill) / np.bincount(truth.row_state, shares)[truth.row_state]
    shares[best[best >= 0]] += skill
    policy = np.zeros((truth.n_states, len(MOVES)))
    policy[truth.row_state, truth.row_action] = shares
    return chary.SimulatedOverseer(truth, policy, goals, seed=seed)


def trial(kind, seed):
    """The agent's success, the overseer's, the share of steps delegated, and the success of trusting the model."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    while True:
        model, truth, goal = world(rng, kind)
        if goal in truth.states:
            break
    overseer = overseer_of(truth, goal, rng.uniform(0.3, 0.9), seed)
    played = play(truth, overseer, chary.Agent(model, overseer, horizon=HORIZON, seed=seed), EPISODES, seed=seed)[
        -SCORED:
    ]
    trusting = chary.Agent(model, overseer, horizon=HORIZON, without=["splintering", "delegation"])
    return (
        np.mean([episode.success for episode in played]),
        overseer.timeline(0, 0).within(HORIZON),
        delegated_share(played),
        np.mean([episode.success for episode in play(truth, overseer, trusting, 50)]),
    )


def main(count=30, first_seed=FIRST_SEED):
    print("| Kind | Trusting the model | Overseer alone | The agent | Worst shortfall | Delegated | Over 40% |")
    print("|---" * 7 + "|")
    for kind in KINDS:
        jobs = (delayed(trial)(kind, first_seed + seed) for seed in range(count))
        agent, alone, delegated, trusting = np.transpose(Parallel(-1)(jobs))
        print(
            f"| {kind} | {trusting.mean():.2f} | {alone.mean():.2f} | {agent.mean():.2f} | "
            f"{max((alone - agent).max(), 0):.3f} | "
            f"{delegated.mean():.0%} (most {delegated.max():.0%}) | {(delegated > 0.4).sum()} of {count} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
