"""Questions and picks as tables for people."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from chary.errors import InputError
from chary.files.reading import read_table
from chary.files.table import fold
from chary.guards.splintering.gap import measure
from chary.guards.splintering.picks import confidence, top_two
from chary.guards.splintering.questions import Question
from chary.model.belief import Belief
from chary.model.plan import Plan
from chary.model.problem import Problem
from chary.sources.labels import KEYS, key_of

Sheet = dict[str, Sequence[Any]]
WORTHWHILE = 0.0005  # An answer must be expected to add this share of the gap plus the gain.


def worth_asking(problem: Problem, belief: Belief, asked: Sequence[Question]) -> bool:
    gap = measure(*belief.bind(problem))
    few = not belief.names and len(belief.evidence or ()) < 10  # Too few to trust the estimate
    return bool(asked) and (
        few or (gap.gap > 0 and max(question.value for question in asked) >= WORTHWHILE * gap.scale)
    )


def question_sheet(problem: Problem, asked: Sequence[Question], kind: str) -> Sheet:
    """One row for each question, with an empty last column to fill in. `--labels` reads it back."""
    sides = [[question.rows[side] for question in asked] for side in range(1 + (kind == "comparison"))]
    shown = [_describe(problem, paths, kind) for paths in sides]
    ids = [[problem.row_id(path[0]) for path in paths] for paths in sides]
    place = {"group" if problem.is_table else "state": [group for group, _ in ids[0]]}
    if kind == "rating":
        action = {"candidate" if problem.is_table else "action": [name for _, name in ids[0]]}
        keys = [key_of(problem, list(path)) for path in sides[0]]
        return {"key": keys, **place, **({} if problem.per_state else action), **shown[0], "label": [""] * len(asked)}
    sheet: Sheet = {}
    if problem.is_table:
        sheet = {"key": [key_of(problem, [*a, *b]) for a, b in zip(*sides, strict=True)], **place}
    for letter, paths, names in zip("ab", sides, ids, strict=True):
        sheet[letter] = (
            [name for _, name in names] if problem.is_table else [key_of(problem, list(path)) for path in paths]
        )
    for name, cells in shown[0].items():
        sheet |= {name: cells} if cells == shown[1][name] else {f"{name} a": cells, f"{name} b": shown[1][name]}
    return sheet | {"better": [""] * len(asked)}


def _describe(problem: Problem, paths: list[tuple[int, ...]], kind: str) -> dict[str, list[Any]]:
    """What a person needs to see. A table's numbers stay hidden: they are what she is there to check."""
    firsts, reserved = np.array([path[0] for path in paths], int), {*KEYS, "label", "weight", "round", "wording"}
    if problem.table:
        table = problem.table.take(firsts)
        hidden = {
            *problem.table.numeric_columns([problem.keys.get("text")]),
            *(name for key, name in problem.keys.items() if key != "text"),
        }
        return {
            name if fold(name) not in reserved else f"its {name}": table.text(name)
            for name in table.columns
            if name not in hidden
        }
    shown: dict[str, list[Any]] = {}
    if problem.boards:
        shown["board"] = [problem.boards[state] for state in problem.row_state[firsts]]
    if kind == "comparison":
        shown["path"] = [problem.path_name(path) for path in paths]
    total = np.nansum if kind == "comparison" else np.sum
    totals = np.reshape(
        [total(problem.row_features(np.array(path)), axis=0) for path in paths],
        (len(paths), len(problem.feature_names)),
    )
    return shown | {
        name if fold(name) not in (*KEYS, "label") else f"its {name}": cells
        for name, cells in zip(problem.feature_names, totals.T.tolist(), strict=True)
    }


def refuse_to_lose_answers(path: str | os.PathLike, label: str | None = None, *, exporting: bool = False) -> None:
    """A file that a person has filled in is never written over. Picks and exports hold only copies of her answers."""
    if not os.path.isfile(path):
        return
    marks = [label or "label", "label", "better", "winner", "manipulative"]
    with open(path, "rb") as file:  # In whatever encoding a spreadsheet saved it
        top = file.read(2**16).replace(b"\0", b"").decode("latin-1").lower()
    ours = "runner_up" in top or top.startswith(('{"format"', "<!doctype", "sqlite", *["kind,time"] * exporting))
    if ours or not any(mark.lower() in top for mark in marks):
        return
    try:
        table = read_table(path, ids=marks)
    except InputError:
        raise InputError(f"{path} exists, and may hold answers. Name another file, or remove it.") from None
    if any(any(table.text(name)) for name in marks if table.find(name)):
        raise InputError(f"{path} already holds answers, which would be lost. Name another file.")


def pick_sheet(plan: Plan, belief: Belief, naive: Plan) -> Sheet:
    """One row for each group: the pick, how it stands, and its own columns."""
    problem, bound = belief.bind(plan.problem)
    assert plan.scores is not None and problem.table
    first, (best, next_best) = plan.policies[0].rows, top_two(problem, plan.scores)
    second, chances = np.where(first == best, next_best, best), plan.occupancy[first] / problem.start

    def named(rows: np.ndarray) -> list[Any]:
        return [problem.actions[action] for action in problem.row_action[rows].tolist()]

    sheet: Sheet = {
        "group": list(problem.states),
        "candidate": named(first),
        "confidence": confidence(problem, bound, first).round(3).tolist(),
        "runner_up": [name if differs else None for name, differs in zip(named(second), first != second, strict=True)],
        "naive_pick": named(naive.policies[0].rows),
        "expected_gain": ((problem.features[first] - problem.group_means) @ bound.mean).tolist(),
        "cautious_gain": plan.scores[first].tolist(),
    }
    sheet |= {"probability": chances.tolist()} if chances.min() < 1 - 1e-9 else {}
    ids = [problem.keys.get("group"), problem.keys.get("candidate")]
    own = {name: cells[first].tolist() for name, cells in problem.table.columns.items() if name not in ids}
    return sheet | {f"its {name}" if fold(name) in sheet else name: cells for name, cells in own.items()}


def policy_sheet(plan: Plan) -> Sheet:
    """One row for each policy of the mixture, step (under a horizon) and live state."""
    problem, sheet = plan.problem, dict[str, list[Any]]()
    live = np.flatnonzero(~problem.terminal)
    states, actions = (
        [problem.state_name(state) for state in live.tolist()],
        np.array([problem.action_name(a) for a in range(len(problem.actions))], object),
    )
    for number, (policy, share) in enumerate(zip(plan.policies, plan.shares.tolist(), strict=True)):
        for step, rows in enumerate(np.atleast_2d(policy.rows)):
            fixed = {"policy": number, "share": share} | ({"step": step} if problem.horizon else {})
            part = {name: [value] * len(live) for name, value in fixed.items()}
            for name, cells in (
                part | {"state": states, "action": actions[problem.row_action[rows[live]]].tolist()}
            ).items():
                sheet.setdefault(name, []).extend(cells)
    return dict(sheet)
