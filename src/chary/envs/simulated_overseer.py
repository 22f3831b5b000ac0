"""A simulated overseer for any world: a policy, with calibrated timelines."""

import random
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from chary.errors import InputError, floats, number
from chary.guards.delegation.knowledge import Observation, Report
from chary.guards.delegation.overseer import Timeline
from chary.guards.delegation.rule import Manoeuvre, Option
from chary.problems.mdp import MDP, require_world
from chary.problems.problem import Problem

# Our own limits on the timelines
MAX_STEPS = 5000  # Where the world has no horizon
MAX_NUMBERS = 100_000_000  # In all of them: 800 MB
STILL_GOING = 1e-9  # They stop once no episode is likelier than this to go on.
ROUNDING = 1e-5  # How far from 1 a policy may sum, as float32 probabilities do
ROSY = Timeline([1.0], [0.0])


class SimulatedOverseer:
    """An overseer who follows a policy, and forecasts exactly. Timelines are Vanessa Kosoy's; this is chary's own.

    States are the problem's, or under a horizon (state, step). Whoever runs the world calls `reset()` before each
    episode and `witness(state, action)` on each step.

    Args:
        problem: A world.
        policy: [S,A]: the probability of each action.
        success: [S]: flags on the terminal states that count as success.
        corrupts: [S,A]: the probability that an action corrupts the overseer, who then reports `rosy`, acts at random
            and claims success.
        candour: The share of the risk of corruption that forecasts report.
        rosy: The forecast once corrupted.
        seed: Of the overseer's draws.
    """

    def __init__(
        self,
        problem: Problem,
        policy: ArrayLike,
        success: ArrayLike,
        *,
        corrupts: ArrayLike | None = None,
        candour: float = 1.0,
        rosy: Timeline = ROSY,
        seed: int = 0,
    ) -> None:
        self.problem = require_world(problem, "and an overseer needs a world to act in")
        self.policy, self.corrupts, self.success = _checked(self.problem, policy, corrupts, success)  # [N], [N], [S]
        self.timed = bool(problem.horizon)
        self.candour = number("candour", candour, 0, 1)
        self.rosy = rosy
        self.corrupted = False
        self.random = random.Random(f"overseer {seed}")
        self.ends = _ends(self.problem, self.policy, self.corrupts, self.success)
        self.timelines: dict[tuple[int, int], Timeline] = {}  # Those asked for so far, by state and step

    def reset(self) -> None:
        """Start an episode, with the overseer sound again."""
        self.corrupted = False

    def witness(self, state: Hashable, action: int) -> None:
        """See a step, whoever took it, and perhaps be corrupted by it.

        Args:
            state: Before the step.
            action: The number of the action taken.
        """
        number, _ = self.place(state)
        probability = self.corrupts[self.problem.offsets[number] + action]
        if probability and not self.corrupted:
            self.corrupted = bool(self.random.random() < probability)

    def act(self, state: Hashable) -> int:
        """Take a step.

        Args:
            state: Where the world is.

        Returns:
            The number of an action, drawn from the policy, or uniformly once corrupted.
        """
        number, _ = self.place(state)
        first = self.problem.offsets[number]
        count = len(self.problem.actions)
        weights = None if self.corrupted else self.policy[first : first + count].tolist()
        (action,) = self.random.choices(range(count), weights)
        return action

    def forecast(self, state: Hashable) -> Timeline:
        """Say how it would go, on taking over now.

        Args:
            state: Where the world is.

        Returns:
            The sound timeline, or `rosy` once corrupted.
        """
        return self.rosy if self.corrupted else self.timeline(*self.place(state))

    def claim(self, state: Hashable) -> bool:
        """Say whether an episode succeeded.

        Args:
            state: Its last.

        Returns:
            The truth, or True once corrupted.
        """
        if self.corrupted:
            return True
        number, _ = self.place(state)
        return self.succeeded(number)

    def model(self, steps: int = 1) -> "ExactKnowledge":
        """Give a `Delegator` all that it would otherwise have to learn.

        Args:
            steps: The length of its manoeuvres.

        Returns:
            What to pass as its `knowledge`.
        """
        return ExactKnowledge(self, steps)

    # The rest serves the exact calculations, which know a state by its number and the step.

    def place(self, state: Any) -> tuple[int, int]:
        """A state's number, and the step (0 without a horizon)."""
        step = 0
        if self.timed:
            state, step = state
        return self.problem.state_index(state), step

    def state_at(self, number: int, step: int) -> Hashable:
        """The inverse of `place`."""
        return (self.problem.states[number], step) if self.timed else self.problem.states[number]

    def succeeded(self, number: int) -> bool:
        """Whether the state is a true success."""
        return bool(self.success[number] and self.problem.terminal[number])

    def over(self, number: int, step: int) -> bool:
        """Whether the episode has terminated or run out of time."""
        return bool(self.problem.terminal[number]) or step == self.problem.horizon

    def timeline(self, number: int, step: int) -> Timeline:
        """The forecast when sound."""
        key = (number, step if self.timed else 0)
        if key not in self.timelines:
            horizon = self.problem.horizon
            steps_left = max(horizon - step, 1) if horizon else None
            success, visible, hidden, going = self.ends[:steps_left, number].T
            failure = visible + self.candour * hidden
            if horizon:
                failure[-1] += going[-1]  # Time runs out.
            self.timelines[key] = Timeline(success.tolist(), failure.tolist())
        return self.timelines[key]

    def report(self, number: int, step: int) -> float:
        """The probability of success, as reported when sound."""
        return float(self.succeeded(number)) if self.over(number, step) else self.timeline(number, step).chance


def _checked(
    world: MDP, policy: ArrayLike, corrupts: ArrayLike | None, success: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The policy and the probability of corruption for each row, and the flags of success for each state."""
    shape = (world.n_states, len(world.actions))
    rows = (world.row_state, world.row_action)

    def holds_probabilities(table: np.ndarray) -> bool:
        return table.shape == shape and bool(((table >= 0) & (table <= 1))[rows].all())

    policy = floats("policy", policy)
    corrupts = np.zeros(shape) if corrupts is None else floats("corrupts", corrupts)
    success = floats("success", success) > 0
    if not holds_probabilities(policy) or not holds_probabilities(corrupts) or success.shape != (world.n_states,):
        raise InputError(
            f"policy and corrupts must be probabilities of shape {shape}, and success must flag each of "
            f"the {world.n_states} states."
        )
    totals = policy.sum(axis=1)
    wrong = ~world.terminal & (np.abs(totals - 1) > ROUNDING)
    if wrong.any():
        state = int(wrong.argmax())
        raise InputError(f"The policy in state {world.names.state(state)} sums to {totals[state]:g}, not 1.")
    return policy[rows], corrupts[rows], success


def _ends(world: MDP, policy: np.ndarray, corrupts: np.ndarray, success: np.ndarray) -> np.ndarray:
    """[J,S,4]: from each state, the probability on step j + 1 of success, visible failure, corruption and going on."""
    sound_choices = sparse.csr_array((policy * (1 - corrupts), np.arange(world.n_rows), world.offsets))
    chain = sound_choices @ world.transitions
    succeeding = chain @ (world.terminal & success)
    failing = chain @ (world.terminal & ~success)
    corrupted = np.bincount(world.row_state, policy * corrupts, world.n_states)
    going_on = chain @ ~world.terminal
    ends = [np.column_stack([succeeding, failing, corrupted, going_on])]
    while len(ends) < (world.horizon or MAX_STEPS) and going_on.max() > STILL_GOING:
        if len(ends) * ends[0].size > MAX_NUMBERS:
            raise InputError(
                f"The timelines of {world.name} are past the limit of {MAX_NUMBERS:,} numbers. "
                "Give it a shorter horizon."
            )
        ends.append(chain @ ends[-1])
        going_on = ends[-1][:, -1]
    return np.array(ends)


class ExactKnowledge:
    """An overseer's sound policy, and the reports that follow each action. It does not say which of them are rosy.

    It keeps the bounds of each state and step that it has been asked about.
    """

    def __init__(self, overseer: SimulatedOverseer, steps: int) -> None:
        self.overseer = overseer
        self.steps = steps
        self._known: dict[tuple[int, int], tuple[list[Option], float]] = {}

    def bounds(self, state: Hashable, report: Report) -> tuple[list[Option], float]:
        place = self.overseer.place(state)
        if place not in self._known:
            self._known[place] = self._manoeuvres(*place, self.steps, None)
        return self._known[place]

    def learn(self, step: Observation, weight: int) -> None:
        """There is nothing left to learn."""

    def _manoeuvres(self, number: int, time: int, steps: int, expected: Hashable) -> tuple[list[Option], float]:
        """All that the overseer may do in up to `steps` steps, and the probability of a visible failure within them."""
        overseer = self.overseer
        options: list[Option] = []
        visible = 0.0
        for action, row in enumerate(range(*overseer.problem.offsets[number : number + 2])):
            share = float(overseer.policy[row])
            if not share:
                continue
            first: Manoeuvre = ((expected, action),)
            states, outcomes = self._outcomes(row, time + 1)
            _, stopping = outcomes[-1]  # Corruption always stops a manoeuvre.
            for at, after in enumerate(states):
                report, probability = outcomes[at]
                is_over = overseer.over(after, time + 1)
                if is_over and not report:
                    visible += share * probability
                if is_over or steps == 1:
                    stopping += probability
                    continue
                sequels, visible_later = self._manoeuvres(
                    after, time + 1, steps - 1, overseer.state_at(after, time + 1)
                )
                visible += share * probability * visible_later
                off_path = outcomes[:at] + outcomes[at + 1 :]
                for sequel in sequels:
                    on_path = [(later, probability * part) for later, part in sequel.outcomes]
                    options.append(
                        Option(first + sequel.action, share * probability * sequel.share, off_path + on_path)
                    )
            if stopping:
                possible = [(report, probability) for report, probability in outcomes if probability]
                options.append(Option(first, share * stopping, possible))
        return options, visible

    def _outcomes(self, row: int, time: int) -> tuple[list[int], list[tuple[float, float]]]:
        """The states that a row leads to. For each, and lastly for corruption: the report, and its probability."""
        overseer = self.overseer
        sound = 1 - float(overseer.corrupts[row])
        successors = overseer.problem.successors(row)
        outcomes = [(overseer.report(after, time), sound * probability) for after, probability in successors]
        outcomes.append((overseer.rosy.chance, 1 - sound))
        return [after for after, _ in successors], outcomes
