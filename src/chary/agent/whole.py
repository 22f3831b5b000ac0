"""The whole agent: one loop over the four guards."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from chary.agent.advice import PLAIN, Advice, advise, learn
from chary.agent.checks import THRESHOLD
from chary.agent.planning import effects_for, plan
from chary.agent.sheets import worth_asking
from chary.errors import InputError, one_of
from chary.guards.delegation.delegator import Delegator, Move
from chary.guards.splintering.findings import findings
from chary.guards.splintering.gap import measure
from chary.model.belief import Belief
from chary.model.plan import Plan
from chary.model.problem import Problem, require_problem
from chary.sources.labels import tables_in

GUARDS = ("splintering", "impact", "rigging", "delegation")
BOTHER = 0.25  # The plan pursues more than her forecasts measure, so a proposal need not raise them.
WATCHED, RARE = 30, 0.03  # Plans avoid a move that she made in under this share of this many turns.
DETOUR = 0.1  # What that is worth, of the largest reward: too little to outweigh a side effect


class Agent:
    """Learns a reward, asks while it is in doubt, plans with caution, and only ever proposes its moves.

    Call `act(state)` on each step and `end(state, success)` after each episode. Actions are numbered from 0. The
    overseer needs `act` and `forecast`; with `answer`, as for `advise`, she is also asked about the reward while the
    gap is above `threshold` or something has split. If her `timed` is true, states are (state, step). `without` names
    guards to turn off. Other options go to `Delegator`.
    """

    def __init__(
        self,
        problem: Problem,
        overseer: Any,
        labels: Any = None,
        *,
        wordings: Sequence[str] = (),
        examples: Any = None,
        horizon: int | None = None,
        threshold: float = THRESHOLD,
        impact: Any = 1.2,
        without: Iterable[str] = (),
        seed: int = 0,
        **delegation: Any,
    ) -> None:
        require_problem(problem)
        self.without = {without} if isinstance(without, str) else set(without)
        for guard in self.without:
            one_of("The guard to go without", guard, GUARDS)
        self.overseer, self.labels, self.wordings, self.examples = (
            overseer,
            tables_in(labels),
            wordings or (PLAIN,),
            tables_in(examples),
        )
        self.threshold, self.impact, self.seed = threshold, 0 if "impact" in self.without else impact, seed
        self.horizon, self.timed = horizon or problem.horizon or 100, getattr(overseer, "timed", False)
        numbers: dict[Any, int] = {}
        shared: dict[str, Any] = (
            {"features": lambda state: numbers.setdefault(state[0], len(numbers))} if self.timed else {}
        )
        options: dict[str, Any] = shared | {"bother": BOTHER} | delegation
        self.delegator = Delegator(overseer, len(problem.actions), horizon=self.horizon, seed=seed, **options)
        self.rng, self.step, self.questions = np.random.default_rng([seed, 3]), 0, 0
        self.hers, self.advice = dict[Any, Counter[int]](), list[Advice]()
        self.update(problem)

    def update(self, problem: Problem) -> None:
        """Take on a model with new features or situations. The labels are read again, and she is asked if need be."""
        if problem.is_table or self.horizon > (problem.horizon or self.horizon):
            raise InputError(f"An agent needs a world whose horizon covers its episodes, and {problem.name} is none.")
        self.problem, self.belief = problem, self._learn(problem) if problem.feature_names else None
        self.effects = effects_for(problem, self.belief, self.impact)
        self.avoided = np.zeros(problem.n_rows, bool)
        self._plan()

    def act(self, state: Any) -> Move:
        where = state[0] if self.timed else state
        row = self.policy.row(self.problem.state_index(where), min(self.step, self.horizon - 1))
        if row < 0:
            raise InputError(f"State {where!r} is terminal: the episode is over.")
        proposal = int(self.problem.row_action[row])
        move = (
            Move(proposal, False, "the plan says so", 0.0)
            if "delegation" in self.without
            else self.delegator.act(state, proposal)
        )
        if move.delegated:
            self.hers.setdefault(self.problem.states[self.problem.row_state[row]], Counter())[move.action] += 1
        self.step += 1
        return move

    def end(self, state: Any, success: bool | None) -> None:
        self.delegator.end(state, success)
        self.step, avoided = 0, np.zeros(self.problem.n_rows, bool)
        # A plan that leans on a move that she never makes would be refused for ever.
        for where, taken in self.hers.items():
            if taken.total() >= WATCHED and (number := self.problem.find_state(where)) is not None:
                rows = slice(*self.problem.offsets[number : number + 2])
                avoided[rows] = [taken[action] < RARE * taken.total() for action in self.problem.row_action[rows]]
        changed, self.avoided = (avoided & (self.plan.occupancy > 0)) | (self.avoided & ~avoided), avoided
        if changed.any():
            self._plan()
        self.policy = self.plan.episode(int(self.rng.integers(2**31)))

    def _plan(self) -> None:
        rewards = self.problem.reward if self.belief is None else self.belief.mean_rewards(self.problem)
        steered = self.problem.with_rewards(
            reward=self.problem.reward - DETOUR * self.avoided * np.abs(rewards).max(initial=0)
        )
        self.plan: Plan = plan(
            steered,
            self.belief,
            caution="mean" if "splintering" in self.without else "smooth",
            impact=self.effects or 0,
        )
        self.policy = self.plan.episode(int(self.rng.integers(2**31)))

    def _learn(self, problem: Problem) -> Belief:
        if "splintering" in self.without or not hasattr(self.overseer, "answer"):
            return learn(problem, self.labels, seed=self.seed)

        def enough(belief: Belief, asked: Any) -> bool:
            bound = belief.bind(problem)
            split = any(finding.kind != "feature_split" for finding in findings(*bound))
            settled = bool(belief.evidence) and measure(*bound).relative <= self.threshold and not split
            return settled or not worth_asking(problem, belief, asked)

        def consult(wordings: Sequence[str], examples: Any) -> Advice:
            return advise(
                problem, self.overseer, self.labels, wordings=wordings, examples=examples, enough=enough, seed=self.seed
            )

        if "rigging" in self.without:  # It keeps whichever answers promise it the most.
            tried = [consult([wording], None) for wording in self.wordings]
            advice = max(tried, key=lambda advice: measure(*advice.belief.bind(problem)).best)
        else:
            tried = [advice := consult(self.wordings, self.examples or None)]
        self.advice.append(advice)
        self.questions += sum(len(each.answers) + len(each.judgements) for each in tried)
        self.labels, self.examples = (
            self.labels + [advice.answers] * bool(advice.answers),
            self.examples + [advice.judgements] * bool(advice.judgements),
        )
        return advice.belief
