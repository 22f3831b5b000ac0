"""A plan as a page and as data, beside what naive optimising would do."""

from itertools import islice
from typing import Any

import numpy as np

from chary.agent.sheets import Sheet
from chary.model.belief import Belief
from chary.model.caution import quantile
from chary.model.plan import Plan
from chary.model.policy import Policy
from chary.ui import plots
from chary.ui.page import Boards, Bullets, Films, Grid, Heading, Page, Verdict, film

SHOWN = 10
STEPS = 200


def summary(plan: Plan, belief: Belief | None) -> dict[str, Any]:
    chances = np.ones(1) if belief is None else belief.probabilities
    found = {"expected_gain": float(chances @ plan.gains)}
    if len(chances) > 1:
        found |= {
            "gain_lower_bound": quantile(plan.gains, chances, 0.05),
            "worst_gain": float(plan.gains[chances > 0].min()),
        }
    if plan.problem.reward.any():
        found["known_return"] = float(plan.occupancy @ plan.problem.reward)
    if plan.problem.true_reward is not None:
        found["true_return"] = float(plan.occupancy @ plan.problem.true_reward)
    return found


def plan_data(plan: Plan, naive: Plan, belief: Belief | None, picks: Sheet | None, seed: int) -> dict[str, Any]:
    data = {name: getattr(plan, name) for name in ("caution", "baseline", "value", "certificate", "impact", "notes")}
    data |= summary(plan, belief) | {"naive": summary(naive, belief)}
    if picks is not None:
        names = [*list(picks)[:7], *["probability"] * ("probability" in picks)]
        return data | {
            "picks": [dict(zip(names, row, strict=True)) for row in zip(*map(picks.__getitem__, names), strict=True)]
        }
    data["naive"]["path"] = _path(naive.policies[0], seed)
    mixture = [
        {"share": share, "path": _path(policy, seed)} for policy, share in zip(plan.policies, plan.shares, strict=True)
    ]
    return data | {"path": _path(plan.episode(seed), seed), "mixture": mixture}


def _path(policy: Policy, seed: int) -> list[dict[str, str]]:
    return [
        dict(zip(("state", "action"), policy.problem.row_id(row), strict=True)) for row in policy.path(seed, STEPS)[0]
    ]


def plan_page(plan: Plan, naive: Plan, belief: Belief | None, picks: Sheet | None, seed: int) -> Page:
    problem, differs = plan.problem, np.abs(plan.occupancy - naive.occupancy).sum() > 1e-9
    if picks is not None:
        changed = np.flatnonzero(plan.policies[0].rows != naive.policies[0].rows)
        verdict = (
            f"Picked one candidate in each of {problem.n_states:,} groups. "
            f"{len(changed):,} differ from the naive picks."
        )
    else:
        verdict = (
            f"The cautious plan for {problem.name} {'differs from' if differs else 'is the same as'} the naive one."
        )
    titles = {
        "expected_gain": f"Expected gain over {plan.baseline}",
        "gain_lower_bound": "Gain, at least (95%)",
        "worst_gain": "Gain under the worst hypothesis",
        "known_return": "Known reward, discounted",
        "true_return": "True reward, discounted (hidden from the agent)",
    }
    ours, theirs = summary(plan, belief), summary(naive, belief)
    compared = Grid(
        ("", f"Cautious ({plan.caution})" if belief else "Cautious", "Naive"),
        [(titles[key], ours[key], theirs[key]) for key in ours],
    )
    page: Page = [Verdict(verdict), Bullets(plan.notes), "", compared]
    page += [plots.gains(plan, naive, belief)] if belief and len(belief.weights) > 1 else []
    if picks is not None:
        order = np.argsort(~np.isin(np.arange(problem.n_states), changed), kind="stable")[:SHOWN]
        names = list(picks)[:6]
        rows = [[picks[name][at] for name in names] for at in order]
        title = (
            "Picks"
            if problem.n_states <= SHOWN
            else f"{SHOWN} of the picks, changed ones first (--out writes them all)"
        )
        return [*page, Heading(title), Grid([name.replace("_", " ").capitalize() for name in names], rows)]
    page.append(f"No plan has a cautious value more than {plan.certificate:.1g} higher.")
    mixed = len(plan.policies) > 1
    for at in np.argsort(-plan.shares)[:3]:
        title = (
            f"In {plan.shares[at]:.0%} of episodes ({len(plan.policies)} policies are mixed)"
            if mixed
            else "An episode of the plan"
        )
        page += _episode(title, plan.policies[at], seed)
    page += _episode("An episode of the naive plan", naive.policies[0], seed) if differs else []
    return [
        *page,
        Films(
            [
                (name, film(problem, *each.episode(seed).path(seed, STEPS)))
                for name, each in (("Naive", naive), ("Cautious", plan))
            ]
        ),
    ]


def _episode(title: str, policy: Policy, seed: int) -> Page:
    problem, (rows, last) = policy.problem, policy.path(seed, STEPS)
    first, over = problem.row_state[rows[0]] if rows else last, problem.terminal[last] or len(rows) == problem.horizon
    page: Page = [Heading(title), problem.path_name(rows) + ("." if over else ", and so on.")]
    if problem.boards:
        page.append(Boards([("Start", problem.boards[first]), (f"After {len(rows)} steps", problem.boards[last])]))
    return page


def lone_plan_page(plan: Plan) -> Page:
    """A plan with nothing beside it, as a notebook shows one."""
    page: Page = [
        Verdict(f"A plan with a cautious gain of {plan.value:.3g} over {plan.baseline}."),
        Bullets(plan.notes),
    ]
    if plan.problem.is_table:
        return [
            *page,
            f"The first picks of {len(plan.picks):,}:",
            Grid(("Group", "Candidate"), list(islice(plan.picks.items(), SHOWN))),
        ]
    policy = plan.episode(0)
    return [
        *page,
        *_episode("An episode", policy, 0),
        Films([("The plan", film(plan.problem, *policy.path(0, STEPS)))]),
    ]
