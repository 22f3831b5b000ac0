"""A plan as a table to write out: picks, or a policy."""

import numpy as np

from chary.io.table import fold
from chary.io.writing import Sheet
from chary.problems.mdp import MDP
from chary.rewards.belief import Belief
from chary.rewards.binding import bind
from chary.rewards.picks import confidence, top_two
from chary.rewards.plan import Plan

PICK_COLUMNS = ("group", "candidate", "confidence", "runner_up", "naive_pick", "expected_gain", "cautious_gain")


def pick_sheet(plan: Plan, belief: Belief, naive: Plan) -> Sheet:
    """One row for each group: the pick, how it stands, and its own columns."""
    binding = bind(plan.problem, belief)
    problem = binding.problem
    assert plan.scores is not None
    picked = plan.policies[0].rows
    best, next_best = top_two(problem, plan.scores)
    runner_up = np.where(picked == best, next_best, best)  # A quantilizer's pick need not be the best.

    def named(rows: np.ndarray) -> list[object]:
        return [problem.actions[action] for action in problem.row_action[rows].tolist()]

    columns = [
        list(problem.states),
        named(picked),
        confidence(problem, binding.belief, picked).round(3).tolist(),
        [name if differs else None for name, differs in zip(named(runner_up), picked != runner_up, strict=True)],
        named(naive.policies[0].rows),
        ((problem.features[picked] - problem.alternatives(picked, problem.start)) @ binding.belief.mean).tolist(),
        plan.scores[picked].tolist(),
    ]
    sheet: Sheet = dict(zip(PICK_COLUMNS, columns, strict=True))
    probabilities = plan.occupancy[picked] / problem.start
    if not np.allclose(probabilities, 1, rtol=0):
        sheet["probability"] = probabilities.tolist()
    ids = [problem.roles.get("group"), problem.roles.get("candidate")]
    own = {name: cells[picked].tolist() for name, cells in problem.table.columns.items() if name not in ids}
    return sheet | {f"its {name}" if fold(name) in sheet else name: cells for name, cells in own.items()}


def policy_sheet(world: MDP, plan: Plan) -> Sheet:
    """One row for each policy of the mixture, step (under a horizon) and live state."""
    live = np.flatnonzero(~world.terminal)
    states = [world.names.state(state) for state in live.tolist()]
    actions = np.array([world.names.action(action) for action in range(len(world.actions))], object)
    sheet: dict[str, list[object]] = {name: [] for name in ("policy", "share", "step", "state", "action")}
    for number, (policy, share) in enumerate(zip(plan.policies, plan.shares.tolist(), strict=True)):
        for step, rows in enumerate(np.atleast_2d(policy.rows)):
            sheet["policy"] += [number] * len(live)
            sheet["share"] += [share] * len(live)
            sheet["step"] += [step] * len(live)
            sheet["state"] += states
            sheet["action"] += actions[world.row_action[rows[live]]].tolist()
    if not world.horizon:
        del sheet["step"]
    return dict(sheet)
