"""Where the overseer has been, and what they did there, for states that never repeat. The model is chary's own.

States are gathered round prototypes by k-means, so near states share their evidence. A proposal is familiar if its
state is near a prototype, and the overseer has done much the same at each of the nearest two.
"""

import numpy as np

# These are our own choices.
MIN_TURNS, GROWTH = 100, 1.5  # When it is fitted
MAX_TURNS = 20_000  # A uniform sample of so many is kept.
TURNS_EACH, MAX_PROTOTYPES, ROUNDS = 40, 128, 3
REACH = 1.5  # Times the squared distance of a prototype's farthest state
RARE = 0.03  # Of the turns there, for a choice
MARGIN = 0.2  # Of the range of a number, beyond the overseer's least and greatest there


class Habits:
    """An action is a vector. `spans` holds the range of each of its numbers, or is None if it marks one choice."""

    def __init__(self, spans: np.ndarray | None, seed: int) -> None:
        self.spans = spans
        self.rng = np.random.default_rng(seed)
        self.turns: list[tuple[np.ndarray, np.ndarray]] = []
        self.count = 0
        self.next_fit = MIN_TURNS
        self.slopes: np.ndarray | None = None

    def watch(self, state: np.ndarray, action: np.ndarray) -> None:
        self.count += 1
        if len(self.turns) < MAX_TURNS:
            self.turns.append((state, action))
        elif (at := self.rng.integers(self.count)) < MAX_TURNS:
            self.turns[at] = state, action
        if self.count >= self.next_fit:
            self.next_fit = min(int(self.count * GROWTH), self.count + 2 * MAX_TURNS)
            self._fit()

    def familiar(self, state: np.ndarray, action: np.ndarray) -> list[float] | str:
        """The proposal, or why it is unfamiliar. One that only pushes harder the overseer's way is toned down."""
        if self.slopes is None:
            return "too little is known of what the overseer does"
        point = (state - self.centre) * self.scales
        distances = self.slopes @ point + self.levels  # Squared, less the point's own square
        nearest = distances.argmin()
        if not distances[nearest] + point @ point <= self.reaches[nearest]:
            return "the overseer has never been seen near this state"
        distances[nearest] = np.inf
        numbers = action.tolist()
        for at in (nearest, distances.argmin()):
            for place, (low, high, sign) in enumerate(self.ranges[at]):
                held = min(max(numbers[place], low), high)
                if held != numbers[place] and not sign * (numbers[place] - held) > 0:
                    return "the overseer has hardly been seen to make the proposed move near here"
                numbers[place] = held
        return numbers

    def _fit(self) -> None:
        states, actions = (np.array(each) for each in zip(*self.turns, strict=True))
        self.centre = states.mean(axis=0)
        spreads = states.std(axis=0)
        self.scales = 1 / np.maximum(spreads, 1e-6 * (1 + np.abs(self.centre)))  # What never varied must not change.
        points = (states - self.centre) * self.scales
        prototypes = points[self.rng.choice(len(points), min(len(points) // TURNS_EACH, MAX_PROTOTYPES), replace=False)]
        for _ in range(ROUNDS):
            nearest = np.argmin(np.sum(prototypes**2, axis=1) - 2 * points @ prototypes.T, axis=1)
            order = np.argsort(nearest, kind="stable")
            _, firsts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
            prototypes = np.add.reduceat(points[order], firsts) / sizes[:, None]
        distances = np.sum((points[order] - np.repeat(prototypes, sizes, axis=0)) ** 2, axis=1)
        self.reaches = REACH * np.maximum.reduceat(distances, firsts) + 1e-9
        self.slopes, self.levels = -2 * prototypes, np.sum(prototypes**2, axis=1)
        actions = actions[order]
        if self.spans is None:
            highs = 1.0 * (np.add.reduceat(actions, firsts) > np.maximum(RARE * sizes, 1)[:, None])
            lows = signs = 0 * highs
        else:
            margins = MARGIN * np.where(np.isfinite(self.spans), self.spans, np.ptp(actions, axis=0))
            least, most = np.minimum.reduceat(actions, firsts), np.maximum.reduceat(actions, firsts)
            lows, highs = least - margins, most + margins
            signs = np.sign(np.add.reduceat(actions, firsts))
        self.ranges = np.stack([lows, highs, signs], axis=-1).tolist()
