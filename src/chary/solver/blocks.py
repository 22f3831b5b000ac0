"""Cut many rewards into blocks of lanes, solve the blocks on threads, and certify each."""

from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np

from chary.errors import InputError
from chary.parallel import clustered, cores, each, on_threads
from chary.progress import track
from chary.solver import anderson, sweeps
from chary.solver.dynamics import Dynamics, LinearRewards
from chary.solver.iteration import EPSILON, iterate
from chary.solver.lanes import aligned
from chary.solver.layout import ACYCLIC, STOCHASTIC, Layout, layout

TOLERANCE = 1e-6
ROOM = 700e6  # Bytes of working memory for all threads. Past it, blocks get narrower and threads fewer.
SHIPPED = 32  # Rewards in one task for a cluster
MAX_POLICY_CELLS = 500_000_000


class Request(NamedTuple):
    """The arrays to fill, each with one row for each reward. An unwanted result has no rows."""

    starts: np.ndarray  # [K]: the best return from the start
    bounds: np.ndarray  # [K]
    values: np.ndarray  # [K,S]
    policies: np.ndarray  # [K,H,S] rows, with H = 1 where there is no horizon


def solve_world(
    dynamics: Dynamics,
    rewards: LinearRewards,
    weights: np.ndarray,
    *,
    values: bool,
    policies: bool,
    threads: int | None,
    width: int = 0,
) -> Request:
    count, steps, size = len(weights), dynamics.horizon or 1, dynamics.n_states
    if policies and steps * size > MAX_POLICY_CELLS:
        raise InputError(
            f"A policy for {size:,} states over {steps:,} steps is past the limit of {MAX_POLICY_CELLS:,} cells. "
            "Shorten the horizon, or use a discount in its place."
        )
    wanted = np.zeros((count * values, size)), np.full((count * policies, steps, size), -1, np.int32)
    request = Request(np.zeros(count), np.zeros(count), *wanted)
    if not dynamics.n_rows:
        return request
    lay = layout(dynamics)
    room = largest_stochastic(lay) if dynamics.horizon is None else 0
    lane = 8 * (3 * size + len(rewards.features) + 2 * anderson.MEMORY * room)
    width = width or (1 if count < 4 else 16 if 16 * lane <= ROOM else 4)
    if clustered.get() and count > SHIPPED:
        lows = range(0, count, SHIPPED)
        # Each machine cuts the same blocks as one would, so the results are the same to the last bit.
        solving = partial(solve_world, dynamics, rewards, values=values, policies=policies, threads=1, width=width)
        for low, part in zip(
            lows,
            track(each(solving, [weights[low : low + SHIPPED] for low in lows]), "Solving", len(lows)),
            strict=True,
        ):
            for whole, piece in zip(request, part, strict=True):
                whole[low : low + SHIPPED] = piece
        return request
    if dynamics.discount == 1 and dynamics.horizon is None and (lay.kinds != ACYCLIC).any() | (lay.scale != 1).any():
        for index in track(range(count), "Solving", count):
            _by_iteration(dynamics, rewards, weights, index, None, request)
        return request
    blocks = [slice(low, min(low + width, count)) for low in range(0, count, width)]
    workers = min(threads or cores(), len(blocks), int(ROOM // (width * lane)), count * len(lay.weight) // 200_000)
    spare: deque[sweeps.Block] = deque(make_block(dynamics, rewards, lay, width, room) for _ in range(max(workers, 1)))

    def work(lanes: slice) -> None:
        block = spare.pop()
        try:
            _solve_block(dynamics, rewards, lay, block, weights, lanes, request)
        finally:
            spare.append(block)

    deque(track(on_threads(work, blocks, workers), "Solving", len(blocks)), maxlen=0)
    return request


def largest_stochastic(lay: Layout) -> int:
    return int(np.diff(lay.bounds)[lay.kinds == STOCHASTIC].max(initial=0))


def make_block(dynamics: Dynamics, rewards: LinearRewards, lay: Layout, width: int, room: int) -> sweeps.Block:
    size = len(lay.states)
    return sweeps.Block(
        known=rewards.known[lay.rows] * lay.scale if rewards.known.any() else np.zeros(dynamics.n_rows),
        learned=aligned(size if rewards.per_state else dynamics.n_rows, width),
        per_row=not rewards.per_state,
        scattered=width > 1 and room * width > 2**16,
        values=aligned(size + 1, width),
        choice=aligned(size, width),
        history=aligned(2 * anderson.MEMORY, room, width) if dynamics.horizon is None else aligned(1, size, width),
        small=aligned(anderson.SMALL, width),
        marks=np.empty((2, size), np.int32),
    )


def _kept(lay: Layout, block: sweeps.Block) -> tuple[Layout, sweeps.Block]:
    """Room for one row of each state. A row's whole reward goes in `scale`, against a learned reward of 1."""
    size = len(lay.states) if block.history.size else 0
    rows = lay._replace(
        first=np.arange(size + 1, dtype=np.uint32),
        scale=np.empty(size),
        entries=np.empty(size + 1, np.uint32),
        successor=np.empty_like(lay.successor),
        weight=np.empty_like(lay.weight),
    )
    return rows, block._replace(known=np.zeros(size), learned=np.ones((size, 1)))


def _solve_block(
    dynamics: Dynamics,
    rewards: LinearRewards,
    lay: Layout,
    block: sweeps.Block,
    weights: np.ndarray,
    lanes: slice,
    out: Request,
) -> None:
    width, count = (0,) * block.values.shape[1], lanes.stop - lanes.start
    used = np.flatnonzero(weights[lanes].any(axis=0))
    mixture = np.zeros((len(used) + 1, len(width)))
    mixture[:-1] = weights[np.minimum(lanes.start + np.arange(len(width)), lanes.stop - 1)][:, used].T
    order = lay.states.view(np.uint32) if rewards.per_state else lay.rows
    sweeps.mix(rewards.features, order, used, mixture, block.learned, width)
    largest = mixture[-1] + max(rewards.known.max(), -rewards.known.min())
    limits, policies = np.zeros((4, len(width))), out.policies[lanes]
    if dynamics.horizon is None:
        steps = 1 / (1 - dynamics.discount) if dynamics.discount < 1 else len(lay.states)
        # Small rewards get a tolerance to match, so that a change of units changes no policy.
        limits[0], limits[1] = -largest * steps, 0.9 * TOLERANCE * np.minimum(largest, 1) / steps
        sweeps.solve_endless(
            lay, block, _kept(lay, block) if len(width) == 1 else None, limits, len(policies) > 0, width
        )
        if len(policies):
            policies[:, 0, lay.states] = lay.rows[block.choice[:, :count].T.astype(np.intp)]
    else:
        steps = min(dynamics.horizon, 1 / max(1 - dynamics.discount, EPSILON))
        sweeps.solve_finite(lay, block, dynamics.horizon, policies, limits, width)
    _, target, change, size = limits
    # After a Gauss-Seidel sweep that moved nothing by more than `change`, one more backup moves nothing further.
    rounding = EPSILON * (4 + np.sqrt(len(lay.weight) / dynamics.n_rows)) * (size + largest)
    out.bounds[lanes] = ((change + rounding) * steps)[:count]
    sweeps.gather(block.values, lay.states, dynamics.start, out.starts[lanes], out.values[lanes])
    for lane in np.flatnonzero(~(change <= np.maximum(target, sweeps.ROUNDING * size))[:count]):
        guess = np.zeros(dynamics.n_states)
        guess[lay.states] = np.nan_to_num(block.values[:-1, lane])
        _by_iteration(dynamics, rewards, weights, lanes.start + int(lane), guess, out)


def _by_iteration(
    dynamics: Dynamics, rewards: LinearRewards, weights: np.ndarray, index: int, guess: np.ndarray | None, out: Request
) -> None:
    values, policy, out.bounds[index] = iterate(dynamics, rewards.by_row(dynamics, weights[index]), guess)
    out.starts[index] = dynamics.start @ values
    out.values[index : index + 1], out.policies[index : index + 1] = values, policy
