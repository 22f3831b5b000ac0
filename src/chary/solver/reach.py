"""Reachability: R(s,x), the best expected γ^(steps from s to x), for a block of targets x at a time.

No S×S array is ever held. Each block's values are folded into the result and dropped.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse import csgraph

from chary.parallel import each
from chary.progress import track
from chary.solver import sweeps
from chary.solver.blocks import largest_stochastic, make_block
from chary.solver.chains import state_graph
from chary.solver.dynamics import Dynamics, LinearRewards
from chary.solver.iteration import iterate
from chary.solver.lanes import aligned, all_within, at, lane_sum, load, maximum, store, zeros
from chary.solver.layout import components, layout

WIDTH = 32
LANES = (0,) * WIDTH
TOLERANCE = 1e-8  # In stochastic worlds. Deterministic ones are exact.
BATCH = 32 * WIDTH  # Targets that a thread takes at once


class Graph(NamedTuple):
    """States renumbered into places: by component, sinks first, and within one in breadth-first order."""

    place: np.ndarray  # [S]
    part: np.ndarray  # [S], by place
    bounds: np.ndarray  # [C+1]
    first: np.ndarray  # [S+1] into `successor`
    successor: np.ndarray
    exits: np.ndarray  # [C+1] into `exit`: the parts that each part leads to
    exit: np.ndarray
    before: np.ndarray  # [S+1] into `predecessor`, within the part
    predecessor: np.ndarray
    rank: np.ndarray  # [S], by place: an order for targets in which neighbours come together


def is_deterministic(dynamics: Dynamics) -> bool:
    return dynamics.transitions.nnz == dynamics.n_rows


def graph_of(dynamics: Dynamics) -> Graph:
    if "graph" not in dynamics.prepared:
        links = state_graph(dynamics) + sparse.eye_array(dynamics.n_states, format="csr")  # So terminal states count.
        links.sum_duplicates()
        states, bounds = components(links.indptr.astype(np.int64), links.indices.astype(np.int32))
        part = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        rank = np.argsort(csgraph.reverse_cuthill_mckee(links))
        states = states[np.lexsort((rank[states], part))]
        links = links[states][:, states]
        links.setdiag(0)
        links.eliminate_zeros()
        sources, targets = links.nonzero()
        exits = sparse.csr_array((np.ones(len(sources)), (part[sources], part[targets])), (len(bounds) - 1,) * 2)
        arrays = (np.argsort(states), part, bounds, links.indptr, links.indices, exits.indptr, exits.indices)
        inside = part[sources] == part[targets]
        back = sparse.csr_array((np.ones(inside.sum()), (targets[inside], sources[inside])), links.shape)
        before, predecessor = back.indptr.astype(np.int32), back.indices.astype(np.int32)
        rank = np.argsort(_clusters(before, predecessor))
        dynamics.prepared["graph"] = Graph(*(array.astype(np.int32) for array in (*arrays, before, predecessor, rank)))
    return dynamics.prepared["graph"]


def losses(
    dynamics: Dynamics,
    discount: float,
    changes: sparse.csr_array,
    owners: np.ndarray,
    heirs: sparse.csr_array,
    targets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Σ over the targets x of max(changes @ R(·,x), 0), [M]; and of R(·,x) itself, [S+E].

    Past the S states come E heirs, each with the least reachability of the states in its row of `heirs`. A change is
    skipped for targets that its owner cannot reach, so it must then have nothing to lose. −1 is no owner.
    """
    graph, size = graph_of(dynamics), changes.shape[1]
    place = np.append(graph.place, np.arange(dynamics.n_states, size, dtype=np.int32))
    parts = np.where(owners < 0, len(graph.bounds) - 1, graph.part[graph.place[owners]])
    order = np.lexsort((graph.place[owners], parts))
    order = order[np.diff(changes.indptr)[order] > 0]
    changes, starts = changes[order], np.searchsorted(parts[order], np.arange(len(graph.bounds) + 1))
    arrays = (
        starts,
        changes.indptr.astype(np.int64),
        place[changes.indices],
        changes.data,
        np.append(graph.bounds, size),
    )

    def work(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lost, reach = np.zeros(len(order)), np.zeros(size)
        for _, values, active in _blocks(dynamics, discount, heirs, batch):
            _fold(values, active, *arrays, lost, reach, LANES)
        return lost, reach

    ranked, step = _ranked(graph, targets), BATCH if is_deterministic(dynamics) else BATCH // 8
    batches = [ranked[low : low + step] for low in range(0, len(ranked), step)]
    lost, reach = np.zeros(len(owners)), np.zeros(size)
    for some, own in track(each(work, batches), "Reachability", len(batches)):
        lost[order] += some
        reach += own
    return lost, reach[place]


def columns(
    dynamics: Dynamics, discount: float, heirs: sparse.csr_array, targets: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields a few targets, and R [S+E, few] for them."""
    graph = graph_of(dynamics)
    states, place = np.argsort(graph.place), np.append(graph.place, dynamics.n_states + np.arange(heirs.shape[0]))
    for block, values, _ in _blocks(dynamics, discount, heirs, _ranked(graph, targets)):
        yield states[block], values[place, : len(block)]


def _ranked(graph: Graph, targets: np.ndarray) -> np.ndarray:
    places = graph.place[targets]
    return places[np.argsort(graph.rank[places])]


def _blocks(
    dynamics: Dynamics, discount: float, heirs: sparse.csr_array, targets: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yields a block of target places, the values of all places, and which parts can reach the block."""
    graph = graph_of(dynamics)
    values, active = aligned(dynamics.n_states + heirs.shape[0], WIDTH), np.zeros(len(graph.bounds), np.uint8)
    active[-1], room = True, np.zeros((2, dynamics.n_states + 1), np.int32)
    fill = None if is_deterministic(dynamics) else _by_solver(dynamics, discount, graph)
    elders = (heirs.indptr.astype(np.int32), graph.place[heirs.indices])
    for low in range(0, len(targets), WIDTH):
        block = targets[low : low + WIDTH]
        if fill is None:
            _spread(graph, block, discount, values, active, room, LANES)
        else:
            active[:] = True
            fill(block, values)
        _inherit(values, *elders, LANES)
        yield block, values, active


def _by_solver(dynamics: Dynamics, discount: float, graph: Graph) -> Callable[[np.ndarray, np.ndarray], None]:
    """With chance, reaching a target is an ordinary problem: each state may stop, which pays 1 at the target."""
    size, states = dynamics.n_states, np.argsort(graph.place)
    stops = sparse.csr_array((np.ones(size), np.full(size, size), np.arange(size + 1)), (size, size + 1))
    order = np.argsort(np.append(dynamics.row_state, np.arange(size)), kind="stable")
    moves = sparse.vstack(
        [sparse.hstack([dynamics.transitions, sparse.csr_array((dynamics.n_rows, 1))]), stops], format="csr"
    )[order]
    moves.indices, moves.indptr = sparse.safely_cast_index_arrays(moves, np.int32)
    offsets = dynamics.offsets + np.arange(size + 1)
    stopping = Dynamics(np.append(offsets, offsets[-1]), moves, dynamics.start, discount)
    no_reward = LinearRewards(np.zeros(len(order)), np.zeros((size + 1, 0)), per_state=True)
    if discount < 1:
        lay = layout(stopping)
        lay = lay._replace(scale=1.0 * (order[lay.rows] >= dynamics.n_rows))
        room, where = (
            make_block(stopping, no_reward, lay, WIDTH, largest_stochastic(lay)),
            np.argsort(lay.states)[states],
        )

    def fill(block: np.ndarray, values: np.ndarray) -> None:
        limits = np.array([0, TOLERANCE * (1 - discount), np.inf, 0])[:, None].repeat(WIDTH, axis=1)
        if discount < 1:
            room.learned[:] = 0
            room.learned[where[block], np.arange(len(block))] = 1
            sweeps.solve_endless(lay, room, None, limits, False, LANES)
            values[:size] = room.values[where]
        else:
            values[:] = 0
        for lane in np.flatnonzero(~(limits[2] <= np.maximum(limits[1], sweeps.ROUNDING))[: len(block)]):
            reward = 1.0 * (order == dynamics.n_rows + states[block[lane]])
            values[:size, lane] = iterate(stopping, reward, None if discount == 1 else np.zeros(size + 1))[0][states]

    return fill


@njit(cache=True, nogil=True)
def _clusters(before: np.ndarray, predecessor: np.ndarray) -> np.ndarray:
    """All places, in small balls that each fill up a block."""
    size, count = len(before) - 1, 0
    order, taken = np.empty(size, np.int32), np.zeros(size, np.bool_)
    for root in range(size):
        if not taken[root]:
            order[count], taken[root], head, count = root, True, count, count + 1
            while head < count:
                for other in predecessor[before[order[head]] : before[order[head] + 1]]:
                    if count % WIDTH and not taken[other]:
                        order[count], taken[other], count = other, True, count + 1
                head += 1
    return order


@njit(nogil=True, _nrt=False, inline="always")
def _raise(graph: Graph, values: np.ndarray, place: int, discount: float, zero: Any) -> Any:
    """V = max(V, γ·max V[next]) at one place. Returns the rise."""
    best, edge, stop = zero, np.int64(at(graph.first, place)), np.int64(at(graph.first, place + 1))
    while edge != stop:
        best, edge = maximum(load(values, at(graph.successor, edge), zero), best), edge + 1
    old = load(values, place, zero)
    new = maximum(best * discount, old)
    store(values, place, new)
    return new - old


@njit(nogil=True, _nrt=False)
def _flood(graph: Graph, part: int, targets: Any, discount: float, values: Any, room: Any, zero: Any) -> None:
    """Work outwards from targets in this part, revisiting a place only when a successor has risen."""
    queue, waiting, head, tail = room[0], room[1], 0, 0
    for target in targets:
        if graph.part[target] == part:
            queue[tail], waiting[target], tail = target, 2, tail + 1
    while head != tail:
        place = np.uint32(at(queue, head))
        head = head + 1 if head + 1 < len(queue) else 0
        fresh, waiting[place] = waiting[place] == 2, 0
        if not all_within(_raise(graph, values, place, discount, zero), 0.0) or fresh:
            edge, stop = np.int64(at(graph.before, place)), np.int64(at(graph.before, place + 1))
            while edge != stop:  # No branch on `waiting`, which could not be predicted.
                other = np.uint32(at(graph.predecessor, edge))
                idle = waiting[other] == 0
                queue[np.uint32(tail)], waiting[other] = other, waiting[other] + idle
                tail, edge = tail + idle, edge + 1
                tail = tail if tail < len(queue) else 0


@njit(cache=True, nogil=True, _nrt=False)
def _spread(graph: Graph, targets: Any, discount: float, values: Any, active: Any, room: Any, width: Any) -> None:
    """Sweep to and fro, in the parts that can reach a target.

    Paths through a large part turn too often for that alone.
    """
    zero = zeros(width)
    for part in range(len(active) - 1):
        if active[part]:
            active[part] = False
            for place in range(graph.bounds[part], graph.bounds[part + 1]):
                store(values, place, zero)
    for lane in range(len(targets)):
        values[targets[lane], lane], active[graph.part[targets[lane]]] = 1.0, True
    for part in range(graph.part[targets[0]], len(active) - 1):
        low, high, step, fed = np.int64(graph.bounds[part]), np.int64(graph.bounds[part + 1]), 1, False
        for edge in range(at(graph.exits, part), at(graph.exits, part + 1)):
            if at(active, at(graph.exit, edge)) and at(graph.exit, edge) != part:
                active[part] = fed = True
                break
        if active[part] and not fed and high - low > 256:
            _flood(graph, part, targets, discount, values, room, zero)
            continue
        while active[part]:
            change, place = zero, int(low if step > 0 else high - 1)
            for _ in range(high - low):
                change, place = maximum(_raise(graph, values, place, discount, zero), change), place + step
            if high - low == 1 or all_within(change, 0.0):
                break
            step = -step


@njit(cache=True, nogil=True, _nrt=False)
def _inherit(values: np.ndarray, first: np.ndarray, elders: np.ndarray, width: Any) -> None:
    zero, count = zeros(width), len(first) - 1
    for heir in range(count):
        least = zero - 1.0  # Negated, so that a maximum serves.
        for entry in range(first[heir], first[heir + 1]):
            least = maximum(least, zero - load(values, elders[entry], zero))
        store(values, len(values) - count + heir, zero - least)


@njit(cache=True, nogil=True, _nrt=False)
def _fold(
    values: Any,
    active: Any,
    starts: Any,
    entries: Any,
    places: Any,
    shares: Any,
    bounds: Any,
    lost: Any,
    reach: Any,
    width: Any,
) -> None:
    zero = zeros(width)
    for part in range(len(active)):
        if at(active, part):
            for place in range(bounds[part], bounds[part + 1]):
                reach[np.uint32(place)] += lane_sum(load(values, place, zero))
            for change in range(starts[part], starts[part + 1]):
                total, entry, stop = zero, at(entries, change), at(entries, change + 1)
                while entry != stop:
                    total, entry = total + load(values, at(places, entry), zero) * at(shares, entry), entry + 1
                lost[np.uint64(change)] += lane_sum(maximum(total, zero))
