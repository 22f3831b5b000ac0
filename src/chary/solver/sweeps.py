"""Bellman sweeps over a block of rewards, one in each lane."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from chary.solver.anderson import extrapolate
from chary.solver.lanes import all_within, at, load, magnitude, maximum, prefetch, store, where_above, zeros
from chary.solver.layout import ACYCLIC, AHEAD, DETERMINISTIC, Layout

ROUNDING = 4 * np.finfo(float).eps  # A change this small, relative to the values, is noise.
TIE = 1e-13  # A later row must win by this share of its value, so that rounding never beats the no-op.
MAX_SWEEPS = 4000  # After these, policy iteration takes over.
STRIDE = 3  # Sweeps between extrapolations
POLICY_SWEEPS = 15  # For a single reward: the most sweeps of only the best rows, between full sweeps
HOWARD = 16  # For many rewards: sweeps between exact evaluations, which cannot use the lanes


class Block(NamedTuple):
    """The rewards of W lanes, and room to solve them in."""

    known: np.ndarray  # [N], in layout order, scaled
    learned: np.ndarray  # [N,W] if `per_row`, else [L,W]
    per_row: bool
    scattered: bool  # Whether the values outgrow the cache
    values: np.ndarray  # [L+1,W]
    choice: np.ndarray  # [L,W]: the best row, as a float so that it can ride in the lanes
    history: np.ndarray  # [2*MEMORY, the largest stochastic part, W]
    small: np.ndarray  # Room for extrapolation's equations
    marks: np.ndarray  # [2,L] integers


@njit(cache=True, nogil=True)
def mix(features: Any, order: Any, used: Any, weights: Any, out: Any, width: Any) -> None:
    """out[i] = features[order[i], used] @ weights, and the last row of `weights` becomes the largest magnitude."""
    zero = zeros(width)
    largest = zero
    for index in range(len(order)):
        base, total = order[index] * features.shape[1], zero
        for term in range(len(used)):
            total = total + load(weights, term, zero) * at(features, base + at(used, term))
        store(out, index, total)
        largest = maximum(largest, magnitude(total))
    store(weights, len(used), largest)


@njit(nogil=True, _nrt=False)
def sweep(lay: Layout, block: Block, low: int, high: int, back: bool, out: Any, choice: Any, zero: Any) -> Any:
    """Back up places low to high into `out`, and note the best rows unless `choice` is None.

    Returns the largest change and the largest value.
    """
    change = size = zero
    place, step = (high - 1, -1) if back else (low, 1)
    for _ in range(high - low):
        row, end = np.int64(at(lay.first, place)), np.int64(at(lay.first, place + 1))
        entry, best, chosen = np.int64(at(lay.entries, row)), zero - np.inf, zero
        while row != end:
            value = load(block.learned, row if block.per_row else place, zero) * at(lay.scale, row) + at(
                block.known, row
            )
            stop = np.int64(at(lay.entries, row + 1))
            while entry != stop:
                value = value + load(block.values, at(lay.successor, entry), zero) * at(lay.weight, entry)
                entry += 1
                if block.scattered:
                    prefetch(block.values, at(lay.successor, entry + AHEAD), zero)
            if choice is not None:
                chosen = where_above(value - magnitude(value) * TIE, best, float(row), chosen)
            best = maximum(value, best)
            row += 1
        change = maximum(change, magnitude(best - load(block.values, place, zero)))
        size = maximum(size, magnitude(best))
        store(out, place, best)
        if choice is not None:
            store(choice, place, chosen)
        place += step
    return change, size


@njit(nogil=True, _nrt=False)
def _relax(lay: Layout, block: Block, low: int, high: int, enough: Any, budget: int, zero: Any) -> Any:
    """Accelerated sweeps, until no value moves by more than `enough` or than rounding."""
    change = size = zero
    for count in range(budget):
        if count % STRIDE == 0:
            extrapolate(block.values, block.history, block.small, low, high, count // STRIDE - 1, zero)
        change, size = sweep(lay, block, low, high, False, block.values, None, zero)
        if all_within(change, maximum(enough, size * ROUNDING)):
            break
    return change, size


@njit(nogil=True, _nrt=False)
def _keep_choices(lay: Layout, block: Block, kept: Layout, low: int, high: int) -> float:
    """Copy one reward's best rows side by side, so that sweeping only them costs little.

    Returns the mean weight that they keep inside the part.
    """
    entry, inside = 0, 0.0
    kept.entries[low] = 0
    for place in range(low, high):
        row, mass = np.uint32(at(block.choice, place)), 0.0
        old, stop = np.int64(at(lay.entries, row)), np.int64(at(lay.entries, row + 1))
        while old != stop:
            successor, weight = at(lay.successor, old), at(lay.weight, old)
            kept.successor[np.uint32(entry)], kept.weight[np.uint32(entry)] = successor, weight
            mass, entry, old = mass + weight * (low <= successor < high), entry + 1, old + 1
        kept.entries[place + 1], inside = entry, inside + mass
        kept.scale[place] = at(block.learned, row if block.per_row else place) * at(lay.scale, row) + at(
            block.known, row
        )
    return inside / (high - low)


@njit(nogil=True, _nrt=False, fastmath={"reassoc"})
def _level(kept: Layout, block: Block, low: int, high: int, inside: float, enough: Any, zero: Any) -> bool:
    """Jacobi sweeps of one policy, each followed by the sum of all the mean changes still to come.

    Where states mix fast, the error is nearly the same everywhere, and this removes it. Returns False once the
    sweeps contract too slowly.
    """
    values, spare, limit = block.values, block.choice, zero + np.inf
    for count in range(POLICY_SWEEPS):
        change, _ = sweep(kept, block, low, high, False, spare, None, zero)
        if not all_within(change, limit):
            return False
        drift = 0.0
        for place in range(low, high):
            drift += at(spare, place) - at(values, place)
        shift = drift / (high - low) * inside / (1 - inside)
        for place in range(low, high):
            store(values, place, load(spare, place, zero) + shift)
        if all_within(change, enough):
            break
        limit = limit * 0.75 if count else change * 1.5
    return True


@njit(nogil=True, _nrt=False, error_model="numpy")
def _evaluate(lay: Layout, block: Block, low: int, high: int, lane: int) -> None:
    """The exact values of one lane's choices, on a part where every row has one successor (Howard's method)."""
    seen, path = block.marks[0], block.marks[1]
    for place in range(low, high):
        seen[place] = -1
    for root in range(low, high):
        place, depth = root, 0
        while low <= place < high and seen[place] < 0:
            seen[place], path[depth] = root, place
            place, depth = lay.successor[lay.entries[int(block.choice[place, lane])]], depth + 1
        closed = low <= place < high and seen[place] == root
        total, kept = (0.0, 1.0) if closed else (block.values[place, lane], 0.0)
        index = depth - 1
        while index >= 0:
            here = path[index]
            row = int(block.choice[here, lane])
            weight = lay.weight[lay.entries[row]]
            reward = block.learned[row if block.per_row else here, lane] * lay.scale[row] + block.known[row]
            total, kept, index = reward + weight * total, weight * kept, index - 1
            block.values[here, lane] = total
            if closed and here == place:  # Once round the cycle gives its value; then walk back again.
                total, closed, index = total / (1 - kept), False, depth - 1


@njit(nogil=True, _nrt=False)
def _deterministic(lay: Layout, block: Block, low: int, high: int, enough: Any, floor: Any, zero: Any) -> Any:
    """Sweeps to and fro from a lower bound, which exact evaluations raise: cycles would converge only at rate γ."""
    width = block.values.shape[1]
    period = 2 if width == 1 else HOWARD
    for place in range(low, high):
        store(block.values, place, floor)
    for count in range(1, MAX_SWEEPS):
        if count % period:
            change, size = sweep(lay, block, low, high, count % 2 == 0, block.values, None, zero)
        else:
            change, size = sweep(lay, block, low, high, True, block.values, block.choice, zero)
        if all_within(change, maximum(enough, size * ROUNDING)) or count == MAX_SWEEPS - 1:
            break
        if count % period == 0:
            store(block.small, 0, change - maximum(enough, size * ROUNDING))
            for lane in range(width):
                if block.small[0, lane] > 0:
                    _evaluate(lay, block, low, high, lane)
    return change, size


@njit(nogil=True, _nrt=False)
def _single(lay: Layout, block: Block, kept: Any, low: int, high: int, enough: Any, zero: Any) -> Any:
    """Modified policy iteration. It suits one reward only, because lanes disagree about the best rows."""
    rows, rewards = kept
    mixes = high - low > 200
    for turn in range(MAX_SWEEPS // POLICY_SWEEPS, 0, -1):
        change, size = sweep(lay, block, low, high, False, block.values, block.choice, zero)
        if all_within(change, maximum(enough, size * ROUNDING)) or turn == 1:
            break
        inside, near = _keep_choices(lay, block, rows, low, high), maximum(change * 0.1, enough * 0.5)
        mixes = mixes and _level(rows, rewards, low, high, inside, near, zero)
        if not mixes:
            _relax(rows, rewards, low, high, near, POLICY_SWEEPS, zero)
    return change, size


@njit(cache=True, nogil=True, _nrt=False)
def solve_endless(lay: Layout, block: Block, kept: Any, limits: np.ndarray, choose: bool, width: Any) -> None:
    """Discounted values, part by part. `kept` is room for one policy's rows, or None where there are many lanes.

    `limits` [4,W] gives a lower bound and the change to stop at, and receives the last change and the largest value.
    """
    residual = largest = zero = zeros(width)
    for part in range(len(lay.kinds)):
        low, high, kind = np.int64(lay.bounds[part]), np.int64(lay.bounds[part + 1]), lay.kinds[part]
        enough = maximum(load(limits, 1, zero), largest * ROUNDING)
        for place in range(low, high):
            store(block.values, place, zero)
        if kind == ACYCLIC:
            change, size = zero, sweep(lay, block, low, high, False, block.values, None, zero)[1]
        elif kind == DETERMINISTIC:
            change, size = _deterministic(lay, block, low, high, enough, load(limits, 0, zero), zero)
        elif kept is None:
            change, size = _relax(lay, block, low, high, enough, MAX_SWEEPS, zero)
        else:
            change, size = _single(lay, block, kept, low, high, enough, zero)
        residual, largest = maximum(residual, change), maximum(largest, size)
    store(limits, 2, residual)
    store(limits, 3, largest)
    if choose:
        sweep(lay, block, np.int64(0), len(lay.states), False, block.values, block.choice, zero)


@njit(cache=True, nogil=True, _nrt=False)
def solve_finite(lay: Layout, block: Block, horizon: int, policies: Any, limits: Any, width: Any) -> None:
    """Backward induction. `policies` [k,H,S] receives the best rows of the first k lanes."""
    zero, size, spare = zeros(width), len(lay.states), block.history
    largest = zero
    for place in range(size):
        store(block.values, place, zero)
    for step in range(horizon - 1, -1, -1):
        if len(policies):
            change, reach = sweep(lay, block, 0, size, False, spare, block.choice, zero)
            for lane in range(len(policies)):
                for place in range(size):
                    policies[lane, step, lay.states[place]] = lay.rows[int(block.choice[place, lane])]
        else:
            change, reach = sweep(lay, block, 0, size, False, spare, None, zero)
        largest = maximum(largest, reach)
        for place in range(size):
            store(block.values, place, load(spare, place, zero))
        if not len(policies) and all_within(change, 0.0):
            break
    store(limits, 3, largest)


@njit(cache=True, nogil=True)
def gather(values: np.ndarray, states: np.ndarray, start: np.ndarray, returns: np.ndarray, out: np.ndarray) -> None:
    """Each lane's return from the start, and its values by state, in tiles that stay in the cache."""
    for low in range(0, len(states), 128):
        high = min(low + 128, len(states))
        for place in range(low, high):
            if start[states[place]]:
                for lane in range(len(returns)):
                    returns[lane] += start[states[place]] * values[place, lane]
        for lane in range(len(out)):
            for place in range(low, high):
                out[lane, np.uint32(states[place])] = values[np.uint32(place), lane]
