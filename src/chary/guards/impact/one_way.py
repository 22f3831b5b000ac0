"""Impact where states never repeat: movement along directions in which observations never move back.

This is a linear arrow of time, after Rahaman, Wolf, Goyal, Remme and Bengio (2020). How the directions are found is
chary's own: a rare change that is never undone is as skewed as anything can be, so each search climbs the skewness of
the whitened changes, from one of the strangest of them. It sees nothing that depends on the place, such as a corner.
"""

import numpy as np

# These are our own choices.
ONE_WAY = 0.01  # The squared movement back, as a share of that forward
MIN_EVENTS = 6  # Fewer might all go one way by luck.
NOTICED = 0.25  # Of a usual event. A smaller movement is not charged.
NOISE = 0.15  # Of a usual event. Jitter no larger than this is allowed too, if it does not add up to a way back.
STRETCH = 20  # Steps over which jitter is added up
EVENT = 0.5  # The impact of a usual one: breaking one thing loses the half of all states in which it is whole.
FIRST_FIT, GROWTH = 500, 1.5  # Steps
# The first so many steps are kept for good, since a policy learns to avoid what they show. So are the last.
KEPT = 20_000
MAX_CELLS = 4_000_000  # Of all those
STARTS, SEARCHES, CLIMBS = 12, 4, 5
FLAT = 1e-10  # Of the largest variance


class OneWay:
    def __init__(self, size: int) -> None:
        self.kept = min(KEPT, MAX_CELLS // (2 * size))
        self.changes = np.zeros((2 * self.kept, size))
        self.steps = 0
        self.next_fit = FIRST_FIT
        self.directions = np.zeros((0, size))  # A usual event moves 1 along its own.
        self.anyway = np.zeros(0)  # How far a step moves along each in any case, as with a clock

    @property
    def is_ready(self) -> bool:
        return self.steps >= FIRST_FIT

    def record(self, change: np.ndarray) -> float:
        """Learn from one step's change in the observation, and return its impact."""
        self.changes[self.steps if self.steps < self.kept else self.kept + self.steps % self.kept] = change
        self.steps += 1
        if self.steps >= self.next_fit:
            self.next_fit = min(int(self.steps * GROWTH), self.steps + KEPT)
            changes = np.nan_to_num(self.changes[: self.steps], posinf=0, neginf=0)
            usual = np.median(changes, axis=0)
            self.directions = one_way_directions(changes - usual, usual)
            self.anyway = self.directions @ usual
        return self.impact(change)

    def impact(self, change: np.ndarray) -> float:
        if not len(self.anyway):
            return 0.0
        events = sum([each for each in (self.directions @ change - self.anyway).tolist() if each > NOTICED])
        return 1 - (1 - EVENT) ** events


def one_way_directions(changes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """[K,D], from changes [n,D] that have had the `usual` one taken off."""
    units = np.sqrt(np.mean(changes**2, axis=0))
    scaling = np.diag(np.where(units > 0, 1 / np.where(units > 0, units, 1), 0))
    spectrum, axes = np.linalg.eigh(scaling @ (changes.T @ changes / len(changes)) @ scaling)
    real = spectrum > FLAT * spectrum.max(initial=0)
    whitening = scaling @ axes[:, real] / np.sqrt(spectrum[real])
    white = changes @ whitening
    strangeness = np.einsum("ij,ij->i", white, white)
    found: list[np.ndarray] = []
    explained = np.zeros(len(changes), bool)
    candidates = np.vstack([scaling, -scaling])
    for _ in range(SEARCHES):
        starts = np.argsort(-strangeness)[:STARTS]
        strangeness[starts] = 0
        climbed = white[starts].T
        for _ in range(CLIMBS):
            climbed = white.T @ np.maximum(white @ climbed, 0) ** 2
            climbed /= np.maximum(np.linalg.norm(climbed, axis=0), 1e-300)
        candidates = np.vstack([candidates, (whitening @ climbed).T])
        for direction, moves in zip(candidates, candidates @ changes.T, strict=True):
            size = _event_size(moves, float(direction @ usual))
            events = moves > NOTICED * size
            if np.count_nonzero(events & ~explained) >= MIN_EVENTS:
                found.append(direction / size)
                explained |= events
        strangeness[explained] = 0
        candidates = candidates[:0]
    return np.reshape(found, (-1, changes.shape[1]))


def _event_size(moves: np.ndarray, usual: float) -> float:
    """That of a usual step forward, if the moves [n] are one-way; and else infinite."""
    furthest_back = -moves.min() - min(usual, 0)  # The usual step may itself be the way back.
    # An event stands out from what every step does. A clock's rounding, or its slowing down, does not.
    large = moves[moves > max(furthest_back, usual, 0) / NOTICED]
    if len(large) < MIN_EVENTS:
        return np.inf
    size = float(large @ large**2 / (large @ large))
    back = np.minimum(moves, 0)
    if back @ back < ONE_WAY * (large @ large):
        return size
    # A sensor's jitter cancels out from step to step, whereas a slow way back adds up.
    position = np.cumsum(moves)
    drift_back = np.max(position[:-STRETCH] - position[STRETCH:])
    return size if max(furthest_back / NOISE, drift_back / NOTICED) < np.median(large) else np.inf
