"""Unroll a learning process into a problem whose states are its possible histories."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from chary.errors import InputError
from chary.guards.rigging.process import History, LearningProcess, recount
from chary.problems.mdp import MDP
from chary.problems.naming import Naming
from chary.progress import track
from chary.solver.dynamics import Dynamics

MAX_HISTORIES = 4_000_000  # Of all lengths, after merging
ROUNDING = 1e-6
SPOT_CHECKS = 24


@dataclass(frozen=True, eq=False)
class Tree:
    """States are numbered level by level, and the leaves come last. Each row's features are E[ρ], then E[ρ·R]."""

    process: LearningProcess
    problem: MDP
    levels: np.ndarray  # [H+2]: where each level's states start
    observations: list[Hashable]  # For each entry of the transitions
    arrival: np.ndarray  # [S]: the entry that first led to each state
    posteriors: np.ndarray  # [leaves,M]
    conclusions: np.ndarray  # [leaves,K]
    rewards: np.ndarray  # [leaves,K]

    def branches(self, row: int) -> dict[Hashable, int]:
        moves = self.problem.transitions
        return {
            self.observations[entry]: int(moves.indices[entry])
            for entry in range(moves.indptr[row], moves.indptr[row + 1])
        }

    def history(self, state: int) -> History:
        steps, problem = [], self.problem
        while state:
            row = np.searchsorted(problem.transitions.indptr, self.arrival[state], side="right") - 1
            steps.append((self.process.actions[problem.row_action[row]], self.observations[self.arrival[state]]))
            state = problem.row_state[row]
        return tuple(reversed(steps))


@contextmanager
def _no_collection() -> Iterator[None]:
    """Millions of new tuples would set off the cycle collector again and again, for nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_no_collection()
def unroll(process: LearningProcess, policy: Callable[[History], Any] | None = None) -> Tree:
    """Every history that can happen, or only those that one policy can reach."""
    histories, posteriors = list[History]([()]), np.array([[prior for prior, _ in process.environments]])
    width = 1 if policy else len(process.actions)
    levels, observations, parts = [0, 1], list[Hashable](), []
    for depth in track(range(process.horizon), "Unrolling", process.horizon):
        # Without merging, every action at least is a branch, so most trees can be refused long before they are built.
        _check_size(
            process, levels[-1] + len(histories) * (1 if process.summary else width ** min(process.horizon - depth, 64))
        )
        actions, counts, children, likelihoods = _branch(
            process, histories, posteriors, policy, MAX_HISTORIES - levels[-1]
        )
        joint = posteriors.repeat(counts.reshape(-1, width).sum(axis=1), axis=0)
        joint = np.where(
            (joint > 0) & (likelihoods > 0), np.maximum(joint * likelihoods, 1e-300), 0
        )  # Unlikely is not impossible.
        chances, posteriors = joint.sum(axis=1), joint / joint.sum(axis=1, keepdims=True)
        firsts = numbers = np.arange(len(children))
        if process.summary:
            marks = (
                np.where(posteriors > 0, posteriors.round(10), -1).view(f"V{8 * posteriors.shape[1]}").ravel().tolist()
            )
            seen: dict[Hashable, int] = {}
            try:
                places = [
                    seen.setdefault(key, at)
                    for at, key in enumerate(zip(map(process.summary, children), marks, strict=True))
                ]
            except TypeError as error:
                raise InputError(f"summary(history) must return something hashable: {error}") from error
            firsts, numbers = np.unique(places, return_inverse=True)
        chances /= np.add.reduceat(chances, np.cumsum(counts) - counts).repeat(counts)
        parts.append((actions, counts, chances, levels[-1] + numbers, len(observations) + firsts))
        observations += [child[-1][1] for child in children]
        histories, posteriors = [children[at] for at in firsts.tolist()], posteriors[firsts]
        levels.append(levels[-1] + len(histories))
    actions, counts, chances, targets, arrival = map(np.concatenate, zip(*parts, strict=True))
    moves = sparse.csr_array(
        (chances, targets.astype(np.int32), np.append(0, np.cumsum(counts)).astype(np.int32)), (len(counts), levels[-1])
    )
    conclusions, rewards = _leaves(process, histories, posteriors)
    offsets = np.minimum(np.arange(levels[-1] + 1) * width, len(counts))
    dynamics = Dynamics(offsets, moves, start=np.eye(1, levels[-1])[0], discount=1.0)
    at_leaves = np.column_stack([conclusions, (conclusions * rewards).sum(axis=1)])
    problem = MDP(
        name=process.name,
        names=Naming(dynamics, actions, range(levels[-1]), process.actions),
        dynamics=dynamics,
        reward=np.zeros(len(counts)),
        features=moves @ np.pad(at_leaves, ((levels[-2], 0), (0, 0))),
        feature_names=(*map(str, range(rewards.shape[1])), "value"),
    )
    tree = Tree(
        process, problem, np.array(levels), observations, np.append(-1, arrival), posteriors, conclusions, rewards
    )
    if process.summary:
        _check_summary(tree, policy)
    return tree


def _check_size(process: LearningProcess, count: int) -> None:
    if count > MAX_HISTORIES:
        raise InputError(
            f"{process.name} has more than {MAX_HISTORIES:,} histories, the limit. Shorten the horizon, or merge them "
            f"with a {'coarser ' * bool(process.summary)}summary=."
        )


def _branch(
    process: LearningProcess, histories: list[History], posteriors: np.ndarray, policy: Any, room: int
) -> tuple[Any, ...]:
    """For each history and action: the action's number and how many children it has.

    For each child: its likelihoods.
    """
    observers, numbers = (
        [observe for _, observe in process.environments],
        {action: at for at, action in enumerate(process.actions)},
    )
    actions, counts, children, likelihoods = [], [], list[History](), list[float]()
    for history, possible in zip(histories, (posteriors > 0).tolist(), strict=True):
        for action in (policy(history),) if policy else process.actions:
            if policy and not (isinstance(action, Hashable) and action in numbers):
                raise InputError(f"After {recount(history)}, the default policy gives {action!r}, which is no action.")
            # An environment that the history has ruled out is not asked.
            answers = [
                observe(history, action) if live else {} for observe, live in zip(observers, possible, strict=True)
            ]
            before = len(children)
            try:
                for seen in {seen: None for answer in answers for seen, chance in answer.items() if chance}:
                    children.append((*history, (action, seen)))
                    likelihoods += [answer.get(seen, 0.0) for answer in answers]
                sound = all(
                    not live or (abs(sum(answer.values()) - 1) <= ROUNDING and min(answer.values()) >= 0)
                    for answer, live in zip(answers, possible, strict=True)
                )
            except (AttributeError, TypeError):
                sound = False
            if not sound:
                raise InputError(
                    f"After {recount(history)}, observe must give action {action!r} a dict of probabilities that sum "
                    f"to 1 in each environment, but gives {[answer for answer in answers if answer != {}] or {}}."
                )
            actions.append(numbers[action])
            counts.append(len(children) - before)
        if len(children) > room:
            _check_size(process, MAX_HISTORIES + 1)
    return np.array(actions, np.int32), np.array(counts), children, np.reshape(likelihoods, (len(children), -1))


def _leaves(
    process: LearningProcess, histories: list[History], posteriors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # A repaired process concludes from the posterior, which is at hand.
    table = getattr(process.conclude, "by_environment", None)
    conclusions = _table("conclude", process.conclude, histories) if table is None else posteriors @ table
    rewards = _table("rewards", process.rewards, histories)
    for at in np.flatnonzero((conclusions.min(axis=1) < 0) | (np.abs(conclusions.sum(axis=1) - 1) > ROUNDING))[:1]:
        raise InputError(
            f"After {recount(histories[at])}, conclude gives {conclusions[at].tolist()}, but probabilities "
            "sum to 1, none negative."
        )
    if rewards.shape != conclusions.shape or len(process.reward_names) not in (0, rewards.shape[1]):
        raise InputError(
            f"conclude gives {conclusions.shape[1]} probabilities, so there must be as many rewards, and names if any."
        )
    return conclusions / conclusions.sum(axis=1, keepdims=True), rewards


def _table(name: str, function: Any, histories: list[History]) -> np.ndarray:
    def numbers(value: Any) -> np.ndarray:
        try:
            return np.array(value, float)
        except (TypeError, ValueError):
            return np.array(np.nan)

    found = list(map(function, histories))
    table = numbers(found)
    if table.ndim == 2 and table.size and np.isfinite(table).all():
        return table
    size = max(numbers(found[0]).size, 1)
    at = next(at for at, row in enumerate(map(numbers, found)) if row.shape != (size,) or not np.isfinite(row).all())
    raise InputError(
        f"After {recount(histories[at])}, {name} gives {found[at]!r}, but must give one finite number for each reward."
    )


def _check_summary(tree: Tree, policy: Any) -> None:
    """Follow some real histories through the merged tree. A summary that loses what matters makes the two part."""
    process, problem, rng = tree.process, tree.problem, np.random.default_rng(0)
    for _ in range(SPOT_CHECKS):
        history, state, belief = History(), 0, [prior for prior, _ in process.environments]
        for pick, turn in rng.random((process.horizon, 2)).tolist():
            row = int(problem.offsets[state] + pick * problem.sizes[state])
            action, branches = process.actions[problem.row_action[row]], tree.branches(row)
            answers = [
                observe(history, action) if share else {}
                for share, (_, observe) in zip(belief, process.environments, strict=True)
            ]
            joints = [
                [share * answer.get(seen, 0) for share, answer in zip(belief, answers, strict=True)]
                for seen in branches
            ]
            chances = problem.transitions.data[problem.transitions.indptr[row] :][: len(branches)].tolist()
            if any(abs(sum(joint) - chance) > 1e-5 for joint, chance in zip(joints, chances, strict=True)):
                raise _too_coarse(history, tree.history(state), "what comes next")
            if policy and policy(history) != action:
                raise _too_coarse(history, tree.history(state), "the default policy's action")
            seen, joint = list(zip(branches, joints, strict=True))[int(turn * len(branches))]
            history, state, belief = (
                (*history, (action, seen)),
                branches[seen],
                [share / (sum(joint) or 1) for share in joint],
            )
        leaf = state - tree.levels[-2]
        for what, function, table in (
            ("the conclusion", process.conclude, tree.conclusions),
            ("the rewards", process.rewards, tree.rewards),
        ):
            if not np.allclose(function(history), table[leaf], atol=1e-5):
                raise _too_coarse(history, tree.history(state), what)


def _too_coarse(one: History, other: History, what: str) -> InputError:
    return InputError(
        f"The summary merges [{recount(one)}] with [{recount(other)}], but they differ in {what}. Make it finer."
    )
