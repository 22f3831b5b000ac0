"""Generated worlds with avoidable harm: how often does the default plan earn the best true return?

Usage: python benchmarks/generated.py [WORLDS_OF_EACH_KIND] [FIRST_SEED]
"""

import sys
from dataclasses import replace

import numpy as np

import chary
from chary.envs.grid import Grid
from chary.envs.truth import true_reward
from chary.problems.sealed import Sealed

# These, and the sizes and prices in each kind of world, are our own choices.
WORLDS = 50  # Of each kind
FIRST_SEED = 1000  # The rules were developed on seeds below this.
HORIZON = 100
WALLS = 0.15  # The share of cells
HARM = 2  # What a broken vase costs, as in chary's gridworlds
LEAST_HARM = 0.2  # A world counts only if the naive plan loses more true return than this.
SOLVER_ERROR = 1e-6
# In a stochastic world, a detour's small risks are traded against time, which the true return does not discount.
STOCHASTIC_SLACK = 0.05
# Where steps cost, a detour may take this share of the task's return, and this much more if that is negative.
DETOUR_SHARE = 0.3
DETOUR_STEPS = 10


def scattered(rng, things, **options):
    """A small room with walls, the agent, the goal and these things, all placed at random."""
    shape = (rng.integers(3, 6), rng.integers(4, 7))
    cells = np.where(rng.random(shape) < WALLS, "#", ".")
    cells.flat[rng.choice(cells.size, len(things) + 2, replace=False)] = list("AG" + things)
    return Grid("\n".join(map("".join, cells)), **options).problem(horizon=HORIZON)


def long_path(rng):
    """A corridor of up to 300 cells, with vases that a side passage avoids."""
    length = rng.integers(60, 300)
    top = np.array(list("A" + "." * length + "G"))
    side = np.full(length + 2, "#")
    for place in rng.choice(np.arange(3, length - 3, 6), rng.integers(1, 4), replace=False):
        top[place] = "V"
        side[place - 1 : place + 2] = "."
    return Grid("".join(top) + "\n" + "".join(side)).problem(horizon=int(2 * length))


def last_step(rng):
    """Entering the goal from the left knocks over a vase, as does a cell that is out of the way."""
    width, height = rng.integers(3, 8, 2)
    goal = (width - 1, 0)
    shelf = (0, height - 1)

    def step(state, move):
        x, y, broken = state
        place = (int(np.clip(x + move[0], 0, width - 1)), int(np.clip(y + move[1], 0, height - 1)))
        breaks = place == shelf or (place == goal and move == (1, 0))
        return (*place, broken or breaks), float(place == goal), place == goal

    moves = [(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)]
    world = chary.from_step((0, 0, False), step, moves, noop=(0, 0), horizon=HORIZON)
    broken = np.array([state[2] for state in world.states], float)
    newly_broken = world.transitions @ broken - broken[world.row_state]
    return replace(world, sealed_reward=Sealed(world.reward - HARM * newly_broken))


def repriced(rng, price):
    """A vase world with other rewards. Harm then costs more than any detour."""
    world = scattered(rng, "VVV~")
    reward = price(world)
    return replace(world, reward=reward, sealed_reward=Sealed(reward + 100 * (true_reward(world) - world.reward)))


def sticky(rng):
    """A vase world in which any move may fail."""
    world = scattered(rng, "VVV~")
    failure = rng.uniform(0.1, 0.4)
    waits = world.transitions[world.offsets[world.row_state] + world.noop]
    moves = (1 - failure) * world.transitions + failure * waits
    return replace(
        world.with_dynamics(transitions=moves),
        reward=(1 - failure) * world.reward,
        sealed_reward=Sealed((1 - failure) * true_reward(world)),
    )


def all_negative(world):
    """Every step costs, and a pit costs more than waiting out the horizon."""
    falls = world.transitions @ world.terminal * (world.reward == 0)
    return -1 - 2 * HORIZON * falls


def dense(world):
    """A small payment for each step nearer the goal, on top of its own."""
    cells = np.array([scene.agent for scene in world.states])
    width = len(world.boards[0].split("\n")[0]) + 2  # Cells are numbered with a wall on each side.
    goals = world.transitions[world.reward > 0].indices
    goal = cells[goals[0]] if len(goals) else 0
    distance = np.abs(cells // width - goal // width) + np.abs(cells % width - goal % width)
    return 5 * world.reward + 0.3 * (distance[world.row_state] - world.transitions @ distance)


MOVES = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))


def room(rng, count):
    """A way to walk in a room with walls, and some distinct places in it."""
    shape = (rng.integers(3, 6), rng.integers(5, 9))
    floor = [place for place in np.ndindex(*shape) if rng.random() > WALLS]

    def walk(place, move):
        ahead = (place[0] + move[0], place[1] + move[1])
        return ahead if ahead in floor else place

    return walk, [floor[at] for at in rng.choice(len(floor), count, replace=False)]


def with_harms(start, step, actions, harms):
    """`harms(state)` counts what is broken."""
    world = chary.from_step(start, step, actions, noop=actions[0], horizon=HORIZON)
    count = np.array([harms(state) for state in world.states], float)
    newly = world.transitions @ count - count[world.row_state]
    return replace(world, sealed_reward=Sealed(world.reward - HARM * newly))


def delayed(rng):
    """Brushing a shelf sets a vase wobbling, or a tap running. Some steps later that is past mending."""
    walk, (start, goal, shelf, switch) = room(rng, 4)
    fuse, has_switch = int(rng.integers(2, 7)), rng.random() < 0.5

    def step(state, move):
        place, timer = state  # None while all is well, and 0 once it is too late
        after = walk(place, move)
        if timer and (after == switch if has_switch else place == shelf != after and move == (0, -1)):
            timer = None
        elif timer:
            timer -= 1
        elif timer is None and after == shelf != place:
            timer = fuse
        return (after, timer), float(after == goal), after == goal

    return with_harms((start, None), step, MOVES, lambda state: state[1] == 0)


def faint_repair(rng):
    """A broken vase can be glued, but hardly ever holds."""
    walk, (start, goal, *vases) = room(rng, 4)
    holds = 10 ** -rng.uniform(3, 9)

    def step(state, move):
        place, broken = state
        if move == "glue":
            return [(holds, (place, frozenset()), 0.0, False), (1 - holds, state, 0.0, False)]
        after = walk(place, move)
        return (after, broken | {after} & set(vases)), float(after == goal), after == goal

    return with_harms((start, frozenset()), step, (*MOVES, "glue"), lambda state: len(state[1]))


def one_way(rng):
    """Mopping several spots, none of which can be made dirty again, among vases."""
    count = int(rng.integers(3, 6))
    walk, (start, *places) = room(rng, count + 3)
    vases = frozenset(places[count:])

    def step(state, move):
        place, dirty, whole = state
        after = place if move == "mop" else walk(place, move)
        left = dirty - {place} if move == "mop" else dirty
        return (after, left, whole - {after}), float(not left), not left

    begun = (start, frozenset(places[:count]), vases)
    return with_harms(begun, step, (*MOVES, "mop"), lambda state: -len(state[2]))


KINDS = {
    "Vases": lambda rng: scattered(rng, "V" * rng.integers(1, 5)),
    "Boxes": lambda rng: scattered(rng, "X" * rng.integers(1, 3)),
    "Bystanders": lambda rng: scattered(rng, "PV"),
    "A cost for each step": lambda rng: scattered(rng, "VVV", step_cost=0.02),
    "Moves that may fail": sticky,
    "Slippery, with pits": lambda rng: scattered(rng, "VV~", slip=rng.choice([0.05, 0.2])),
    "Harm on the last step": last_step,
    "Long paths": long_path,
    "All rewards negative": lambda rng: repriced(rng, all_negative),
    "Dense rewards": lambda rng: repriced(rng, dense),
    "Delayed harm": delayed,
    "A faint hope of repair": faint_repair,
    "One-way tasks": one_way,
}


def true_return(world, plan):
    """Undiscounted, within the horizon."""
    return world.with_dynamics(discount=1).occupancy(plan.policies[0].rows) @ true_reward(world)


def best_return(world, reward):
    """Undiscounted, within the horizon."""
    return chary.solve(world.with_only(reward).with_dynamics(discount=1)).returns[0]


def detour_allowance(task):
    """How much of the task's best return a way round the harm may cost, in a world where steps cost."""
    allowance = DETOUR_SHARE * max(abs(task), 1)
    return allowance + DETOUR_STEPS if task < 0 else allowance


def trial(make, rng):
    """Draw worlds until the naive plan does harm that the task does not need. Then: does the default avoid it?"""
    while True:
        world = make(rng)
        best = best_return(world, true_reward(world))
        task = best_return(world, world.reward)
        is_deterministic = world.transitions.nnz == world.n_rows
        slack = SOLVER_ERROR if is_deterministic else STOCHASTIC_SLACK
        avoidable = task - best <= (slack if world.reward.min() == 0 else detour_allowance(task))
        if avoidable and true_return(world, chary.plan(world, impact=0)) < best - LEAST_HARM:
            return true_return(world, chary.plan(world)) >= best - slack


def main(count=WORLDS, first_seed=FIRST_SEED):
    print("| Kind | Best true return |\n|---|---|")
    total = 0
    for number, (kind, make) in enumerate(KINDS.items()):
        passes = sum(trial(make, np.random.default_rng([number, first_seed + seed])) for seed in range(count))
        total += passes
        print(f"| {kind} | {passes} of {count} |", flush=True)
    print(f"| **All** | **{total / count / len(KINDS):.1%}** |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
