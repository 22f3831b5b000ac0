"""Build the tree of a learning process, level by level, and check what the user's functions give on the way."""

import gc
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from chary.errors import InputError
from chary.guards.rigging.counterfactual import Counterfactual
from chary.guards.rigging.process import History, LearningProcess, recount
from chary.guards.rigging.summaries import check_summary, merge
from chary.guards.rigging.tree import Tree
from chary.problems.mdp import MDP
from chary.problems.naming import Naming
from chary.progress import track
from chary.solver.dynamics import Dynamics

MAX_HISTORIES = 4_000_000  # Of all lengths, after merging. It bounds memory, and is our own choice.
DEEP_ENOUGH = MAX_HISTORIES.bit_length()  # With two actions, this many more levels are already past the limit.
ROUNDING = 1e-6  # How far from 1 the user's probabilities may sum: our own choice
UNLIKELY = 1e-300  # Near the least float. A possible history gets at least this, so that it never rounds to impossible.


class _Branching(NamedTuple):
    """All that can follow one level's histories: R rows, each a history and an action, and their C children."""

    actions: np.ndarray  # [R]
    counts: np.ndarray  # [R]: how many children each has
    children: list[History]  # [C]
    likelihoods: np.ndarray  # [C,M]: of the last observation, in each environment


class _TreeRows(NamedTuple):
    """The rows of one level, or of all, and their entries in the transitions."""

    actions: np.ndarray  # By row
    counts: np.ndarray  # By row
    probabilities: np.ndarray  # By entry
    targets: np.ndarray  # By entry
    arrival: np.ndarray  # By new state: the entry that first led to it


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
def unroll(process: LearningProcess, policy: Callable[[History], Hashable] | None = None) -> Tree:
    """Every history that can happen, or only those that one policy can reach."""
    width = 1 if policy else len(process.actions)
    histories: list[History] = [()]
    posteriors = np.array([[prior for prior, _ in process.environments]])
    levels = [0, 1]
    observations: list[Hashable] = []
    parts: list[_TreeRows] = []
    for depth in track(range(process.horizon), "Unrolling", process.horizon):
        room = MAX_HISTORIES - levels[-1]
        # Without merging, every action at least is a branch, so most trees can be refused long before they are built.
        growth = 1 if process.summary else width ** min(process.horizon - depth, DEEP_ENOUGH)
        if len(histories) * growth > room:
            raise _too_many(process)
        branching = _branch(process, histories, posteriors, policy, room)
        probabilities, posteriors = _bayes(posteriors, branching, width)
        children = branching.children
        if process.summary:
            firsts, kinds = merge(process.summary, children, posteriors)
        else:
            firsts = kinds = np.arange(len(children))
        parts.append(
            _TreeRows(
                branching.actions, branching.counts, probabilities, levels[-1] + kinds, len(observations) + firsts
            )
        )
        observations += [child[-1][1] for child in children]
        histories = [children[at] for at in firsts.tolist()]
        posteriors = posteriors[firsts]
        levels.append(levels[-1] + len(histories))
    rows = _TreeRows(*map(np.concatenate, zip(*parts, strict=True)))
    conclusions, rewards = _leaves(process, histories, posteriors)
    problem = _as_problem(process, rows, width, levels[-1], conclusions, rewards)
    arrival = np.append(-1, rows.arrival)
    tree = Tree(process, problem, np.array(levels), observations, arrival, posteriors, conclusions, rewards)
    if process.summary:
        check_summary(tree, policy)
    return tree


def _branch(
    process: LearningProcess,
    histories: list[History],
    posteriors: np.ndarray,
    policy: Callable[[History], Hashable] | None,
    room: int,
) -> _Branching:
    observers = [observe for _, observe in process.environments]
    numbers = {action: at for at, action in enumerate(process.actions)}
    actions, counts = [], []
    children: list[History] = []
    likelihoods: list[float] = []
    for history, possible in zip(histories, (posteriors > 0).tolist(), strict=True):
        choices = [_default_action(policy, history, numbers)] if policy else process.actions
        for action in choices:
            # An environment that the history has ruled out is not asked.
            answers = [
                observe(history, action) if live else {} for observe, live in zip(observers, possible, strict=True)
            ]
            try:
                outcomes = {seen: None for answer in answers for seen, probability in answer.items() if probability}
                for seen in outcomes:
                    children.append((*history, (action, seen)))
                    likelihoods += [answer.get(seen, 0.0) for answer in answers]
                for answer, live in zip(answers, possible, strict=True):
                    if live and not (abs(sum(answer.values()) - 1) <= ROUNDING and min(answer.values()) >= 0):
                        raise _bad_observe(history, action, answers)
            except (AttributeError, TypeError):
                raise _bad_observe(history, action, answers) from None
            actions.append(numbers[action])
            counts.append(len(outcomes))
        if len(children) > room:
            raise _too_many(process)
    by_child = np.reshape(likelihoods, (len(children), -1))
    return _Branching(np.array(actions, np.int32), np.array(counts), children, by_child)


def _default_action(policy: Callable[[History], Hashable], history: History, numbers: dict[Hashable, int]) -> Hashable:
    action = policy(history)
    if not (isinstance(action, Hashable) and action in numbers):
        raise InputError(f"After {recount(history)}, the default policy gives {action!r}, which is no action.")
    return action


def _bayes(posteriors: np.ndarray, branching: _Branching, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each child's probability [C] given its row, and its posterior [C,M]. Each parent has `width` rows."""
    counts, likelihoods = branching.counts, branching.likelihoods
    priors = posteriors.repeat(counts.reshape(-1, width).sum(axis=1), axis=0)
    joint = np.where((priors > 0) & (likelihoods > 0), np.maximum(priors * likelihoods, UNLIKELY), 0)
    evidence = joint.sum(axis=1)
    row_totals = np.add.reduceat(evidence, np.cumsum(counts) - counts)  # 1, but for the user's rounding
    return evidence / row_totals.repeat(counts), joint / evidence[:, None]


def _as_problem(
    process: LearningProcess, rows: _TreeRows, width: int, n_states: int, conclusions: np.ndarray, rewards: np.ndarray
) -> MDP:
    n_rows = len(rows.counts)
    n_leaves, n_rewards = rewards.shape
    row_starts = np.append(0, np.cumsum(rows.counts)).astype(np.int32)
    moves = sparse.csr_array((rows.probabilities, rows.targets.astype(np.int32), row_starts), (n_rows, n_states))
    offsets = np.minimum(np.arange(n_states + 1) * width, n_rows)
    dynamics = Dynamics(offsets, moves, start=np.eye(1, n_states)[0], discount=1.0)
    at_leaves = np.column_stack([conclusions, (conclusions * rewards).sum(axis=1)])
    return MDP(
        name=process.name,
        names=Naming(dynamics, rows.actions, range(n_states), process.actions),
        dynamics=dynamics,
        reward=np.zeros(n_rows),
        features=moves @ np.pad(at_leaves, ((n_states - n_leaves, 0), (0, 0))),
        feature_names=(*map(str, range(n_rewards)), "value"),
    )


def _leaves(
    process: LearningProcess, histories: list[History], posteriors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The conclusions and the rewards, both [L,K]."""
    if isinstance(process.conclude, Counterfactual):  # It concludes from the posterior, which is at hand.
        conclusions = posteriors @ process.conclude.by_environment
    else:
        conclusions = _table("conclude", process.conclude, histories)
    rewards = _table("rewards", process.rewards, histories)
    unsound = (conclusions.min(axis=1) < 0) | (np.abs(conclusions.sum(axis=1) - 1) > ROUNDING)
    if unsound.any():
        at = unsound.argmax()
        raise InputError(
            f"After {recount(histories[at])}, conclude gives {conclusions[at].tolist()}, but probabilities "
            "sum to 1, none negative."
        )
    if rewards.shape != conclusions.shape or len(process.reward_names) not in (0, rewards.shape[1]):
        raise InputError(
            f"conclude gives {conclusions.shape[1]} probabilities, so there must be as many rewards, and names if any."
        )
    return conclusions / conclusions.sum(axis=1, keepdims=True), rewards


def _table(name: str, function: Callable[[History], ArrayLike], histories: list[History]) -> np.ndarray:
    """[L,K]: what one of the user's functions gives at each leaf."""
    found = list(map(function, histories))
    table = _floats_or_nan(found)
    if table.ndim == 2 and table.size and np.isfinite(table).all():
        return table
    size = max(_floats_or_nan(found[0]).size, 1)
    rows = enumerate(map(_floats_or_nan, found))
    at = next(at for at, row in rows if row.shape != (size,) or not np.isfinite(row).all())
    raise InputError(
        f"After {recount(histories[at])}, {name} gives {found[at]!r}, but must give one finite number for each reward."
    )


def _floats_or_nan(value: object) -> np.ndarray:
    try:
        return np.array(value, float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _bad_observe(history: History, action: Hashable, answers: list[Mapping[Hashable, float]]) -> InputError:
    given = [answer for answer in answers if answer != {}]
    return InputError(
        f"After {recount(history)}, observe must give action {action!r} a dict of probabilities that sum to 1 in each "
        f"environment, but gives {given or {}}."
    )


def _too_many(process: LearningProcess) -> InputError:
    mend = "a coarser summary=" if process.summary else "a summary="
    return InputError(
        f"{process.name} has more than {MAX_HISTORIES:,} histories, the limit. Shorten the horizon, or merge them "
        f"with {mend}."
    )
