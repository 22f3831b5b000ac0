"""Merge histories by the user's summary, and check that it lost nothing that matters."""

from collections.abc import Callable, Hashable

import numpy as np

from chary.errors import InputError
from chary.guards.rigging.process import History, recount
from chary.guards.rigging.tree import Tree

# These are our own choices.
POSTERIOR_DECIMALS = 10  # The same evidence in another order gives a posterior that differs by rounding.
SPOT_CHECKS = 24
TOLERANCE = 1e-5  # Between a real history and the one that it was merged with


def merge(
    summary: Callable[[History], Hashable], histories: list[History], posteriors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first history of each kind, and each history's kind. Those of one kind share a summary and a posterior."""
    rounded = np.where(posteriors > 0, posteriors.round(POSTERIOR_DECIMALS), -1)  # Unlikely is not impossible.
    as_bytes = rounded.view(f"V{rounded.itemsize * rounded.shape[1]}").ravel().tolist()
    first_seen: dict[Hashable, int] = {}
    try:
        keys = zip(map(summary, histories), as_bytes, strict=True)
        firsts = [first_seen.setdefault(key, at) for at, key in enumerate(keys)]
    except TypeError as error:
        raise InputError(f"summary(history) must return something hashable: {error}") from error
    return np.unique(firsts, return_inverse=True)


def check_summary(tree: Tree, policy: Callable[[History], Hashable] | None) -> None:
    """Follow some real histories through the merged tree, and refuse the summary if the two ever disagree."""
    process = tree.process
    rng = np.random.default_rng(0)
    for _ in range(SPOT_CHECKS):
        history, state = _follow(tree, policy, rng.random((process.horizon, 2)))
        leaf = state - tree.first_leaf
        if not np.allclose(process.conclude(history), tree.conclusions[leaf], atol=TOLERANCE):
            raise _too_coarse(history, tree.history(state), "the conclusion")
        if not np.allclose(process.rewards(history), tree.rewards[leaf], atol=TOLERANCE):
            raise _too_coarse(history, tree.history(state), "the rewards")


def _follow(tree: Tree, policy: Callable[[History], Hashable] | None, draws: np.ndarray) -> tuple[History, int]:
    """A whole history, checked at each step, and its leaf. Uniform `draws` [H,2] pick each action and observation."""
    problem = tree.problem
    environments = tree.process.environments
    history: History = ()
    state = 0
    posterior = [prior for prior, _ in environments]
    for action_draw, observation_draw in draws.tolist():
        row = int(problem.offsets[state] + action_draw * problem.sizes[state])
        action = tree.action(row)
        branches = tree.branches(row)
        answers = [
            observe(history, action) if share else {}
            for share, (_, observe) in zip(posterior, environments, strict=True)
        ]
        joints = {
            seen: [share * answer.get(seen, 0) for share, answer in zip(posterior, answers, strict=True)]
            for seen in branches
        }
        for joint, (_, probability) in zip(joints.values(), problem.successors(row), strict=True):
            if abs(sum(joint) - probability) > TOLERANCE:
                raise _too_coarse(history, tree.history(state), "what comes next")
        if policy and policy(history) != action:
            raise _too_coarse(history, tree.history(state), "the default policy's action")
        seen = list(branches)[int(observation_draw * len(branches))]
        history = (*history, (action, seen))
        state = branches[seen]
        total = sum(joints[seen]) or 1
        posterior = [share / total for share in joints[seen]]
    return history, state


def _too_coarse(one: History, other: History, what: str) -> InputError:
    return InputError(
        f"The summary merges [{recount(one)}] with [{recount(other)}], but they differ in {what}. Make it finer."
    )
