"""A simulated overseer for any world: a policy, with calibrated timelines."""

import random
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chary.errors import InputError, floats, number
from chary.guards.delegation.knowledge import Manoeuvre, Observation, Report
from chary.guards.delegation.overseer import Timeline
from chary.guards.delegation.rule import Option
from chary.problems.mdp import require_world
from chary.problems.problem import Problem

MAX_STEPS, MAX_CELLS = 5000, 100_000_000
ROSY = Timeline([1.0], [0.0])


class SimulatedOverseer:
    """She follows `policy` [S,A], and succeeds by reaching a terminal state flagged in `success` [S].

    Her states are the problem's, or under a horizon (state, step). `corrupts` [S,A] is the chance that an action
    corrupts her: she then reports `rosy`, acts at random and claims success. She reports only `candour` of that risk.
    Whoever runs the world calls `reset()` before each episode and `witness(state, action)` on each step.
    """

    def __init__(
        self,
        problem: Problem,
        policy: Any,
        success: Any,
        *,
        corrupts: Any = None,
        candour: float = 1.0,
        rosy: Timeline = ROSY,
        seed: int = 0,
    ) -> None:
        problem = require_world(problem, "and an overseer needs a world to act in")
        shape, rows = (problem.n_states, len(problem.actions)), (problem.row_state, problem.row_action)
        tables = floats("policy", policy), floats("corrupts", np.zeros(shape) if corrupts is None else corrupts)
        self.success = floats("success", success) > 0
        if (
            any(table.shape != shape or not ((table >= 0) & (table <= 1))[rows].all() for table in tables)
            or self.success.shape != shape[:1]
        ):
            raise InputError(
                f"policy and corrupts must be probabilities of shape {shape}, and success must flag each of "
                f"the {shape[0]} states."
            )
        for state in np.flatnonzero(~problem.terminal & (np.abs(tables[0].sum(axis=1) - 1) > 1e-5))[:1]:
            raise InputError(
                f"The policy in state {problem.names.state(state)} sums to {tables[0][state].sum():g}, not 1."
            )
        self.problem, self.policy, self.corrupts = problem, tables[0][rows], tables[1][rows]
        self.timed = bool(problem.horizon)
        self.candour, self.rosy, self.corrupted = number("candour", candour, 0, 1), rosy, False
        self.random, self.timelines = random.Random(f"overseer {seed}"), dict[tuple[int, int], Timeline]()
        choose = sparse.csr_array((self.policy * (1 - self.corrupts), np.arange(problem.n_rows), problem.offsets))
        chain, hidden = (
            choose @ problem.transitions,
            np.bincount(problem.row_state, self.policy * self.corrupts, shape[0]),
        )
        # [J,S,4]: succeeding, failing in sight, and being corrupted on step j + 1, and going on after it
        ends = [
            np.column_stack(
                [
                    chain @ (problem.terminal & self.success),
                    chain @ (problem.terminal & ~self.success),
                    hidden,
                    chain @ ~problem.terminal,
                ]
            )
        ]
        while len(ends) < (problem.horizon or MAX_STEPS) and ends[-1][:, 3].max() > 1e-9:
            if 4 * len(ends) * shape[0] > MAX_CELLS:
                raise InputError(
                    f"The timelines of {problem.name} are past the limit of {MAX_CELLS:,} numbers. "
                    "Give it a shorter horizon."
                )
            ends.append(chain @ ends[-1])
        self.ends = np.array(ends)

    def reset(self) -> None:
        self.corrupted = False

    def witness(self, state: Hashable, action: int) -> None:
        chance = self.corrupts[self.problem.offsets[self.place(state)[0]] + action]
        self.corrupted = self.corrupted or bool(chance and self.random.random() < chance)

    def act(self, state: Hashable) -> int:
        first, count = self.problem.offsets[self.place(state)[0]], len(self.problem.actions)
        return self.random.choices(
            range(count), None if self.corrupted else self.policy[first : first + count].tolist()
        )[0]

    def forecast(self, state: Hashable) -> Timeline:
        return self.rosy if self.corrupted else self.timeline(*self.place(state))

    def claim(self, state: Hashable) -> bool:
        return self.corrupted or self.succeeded(self.place(state)[0])

    def succeeded(self, number: int) -> bool:
        return bool(self.success[number] and self.problem.terminal[number])

    def place(self, state: Any) -> tuple[int, int]:
        """A state's number, and the step (0 without a horizon)."""
        state, step = state if self.problem.horizon else (state, 0)
        return self.problem.state_index(state), step

    def state_at(self, number: int, step: int) -> Hashable:
        return (self.problem.states[number], step) if self.problem.horizon else self.problem.states[number]

    def over(self, number: int, step: int) -> bool:
        return bool(self.problem.terminal[number]) or step == self.problem.horizon

    def timeline(self, number: int, step: int) -> Timeline:
        key = (number, step if self.problem.horizon else 0)
        if key not in self.timelines:
            success, visible, hidden, going = self.ends[
                : max(self.problem.horizon - step, 1) if self.problem.horizon else None, number
            ].T
            failure = visible + self.candour * hidden
            failure[-1] += going[-1] * bool(self.problem.horizon)  # Time runs out.
            self.timelines[key] = Timeline(success.tolist(), failure.tolist())
        return self.timelines[key]

    def report(self, number: int, step: int) -> float:
        """Her sound chance of success."""
        return float(self.succeeded(number)) if self.over(number, step) else self.timeline(number, step).chance

    def model(self, steps: int = 1) -> "Model":
        """Exact knowledge of her, for a `Delegator` whose manoeuvres are this long."""
        return Model(self, steps, {})


class Model(NamedTuple):
    """Her sound policy, and the reports that follow each action. It does not say which of them are rosy."""

    overseer: SimulatedOverseer
    steps: int
    known: dict

    def bounds(self, state: Hashable, report: Report) -> tuple[list[Option], float]:
        place = self.overseer.place(state)
        if place not in self.known:
            self.known[place] = self._manoeuvres(*place, self.steps, None)
        return self.known[place]

    def learn(self, step: Observation, weight: int) -> None:
        """There is nothing left to learn."""

    def _manoeuvres(self, number: int, time: int, steps: int, expected: Hashable) -> tuple[list[Option], float]:
        her, options, visible = self.overseer, list[Option](), 0.0
        for action, row in enumerate(range(*her.problem.offsets[number : number + 2])):
            share, sound = float(her.policy[row]), 1 - float(her.corrupts[row])
            if not share:
                continue
            first: Manoeuvre = ((expected, action),)
            results = [
                (after, sound * chance, her.report(after, time + 1)) for after, chance in her.problem.successors(row)
            ]
            outcomes, stops = (
                [(report, chance) for _, chance, report in results] + [(her.rosy.chance, 1 - sound)],
                1 - sound,
            )
            for at, (after, chance, report) in enumerate(results):
                if steps == 1 or her.over(after, time + 1):
                    stops, visible = (
                        stops + chance,
                        visible + share * chance * (her.over(after, time + 1) and not report),
                    )
                    continue
                rest, later = self._manoeuvres(after, time + 1, steps - 1, her.state_at(after, time + 1))
                visible += share * chance * later
                for option in rest:
                    onward = [(report, chance * part) for report, part in option.outcomes]
                    options.append(
                        Option(
                            first + option.action,
                            share * chance * option.share,
                            outcomes[:at] + outcomes[at + 1 :] + onward,
                        )
                    )
            options += [Option(first, share * stops, [outcome for outcome in outcomes if outcome[1]])] * bool(stops)
        return options, visible
