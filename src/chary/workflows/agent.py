"""The whole agent: one loop over the four guards."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from chary.defaults import GAP_THRESHOLD, RISK
from chary.errors import InputError, one_of
from chary.guards.delegation.delegator import Delegator, Demonstration, Move
from chary.guards.delegation.knowledge import Knowledge
from chary.guards.splintering.findings import findings
from chary.guards.splintering.questions import Question, worth_asking
from chary.io.reading import tables_in
from chary.oversight.episode_success import Attendance
from chary.oversight.protocols import PLAIN, Overseer, Rater
from chary.problems.mdp import require_world
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import bind, mean_rewards
from chary.rewards.optimum import cautious_plan
from chary.rewards.risk import Caution
from chary.workflows.advice import Advice, advise
from chary.workflows.learning import learn
from chary.workflows.planning import effects_for, plan

if TYPE_CHECKING:
    from chary.guards.impact.effects import SideEffects

GUARDS = ("splintering", "impact", "rigging", "delegation")
HORIZON = 100  # Steps in an episode, where the world sets none
# These were developed together with the built-in household.
BOTHER = 0.25  # The plan pursues more than the overseer's forecasts measure, so a proposal need not raise them.
WATCHED, RARE = 30, 0.03  # Plans avoid a move that the overseer made in under this share of this many turns.
DETOUR = 0.1  # What that is worth, of the largest reward: too little to outweigh a side effect


class Agent:
    """Learns a reward, asks while it is in doubt, plans with caution, and only ever proposes its moves.

    Call `act(state)` on each step and `end(state, success)` after each episode. Actions are numbered from 0. The loop
    is chary's own.

    Args:
        problem: The agent's model of the world.
        overseer: An `Overseer`. One that is also a `Rater` is asked about the reward.
        labels: Those so far, as for `learn`.
        wordings: Ways to word a question, as for `advise`.
        examples: Wordings marked manipulative or not, as for `advise`.
        horizon: Steps in an episode. By default the problem's, or 100.
        threshold: It asks while the relative gap is above this, or something has split.
        impact: As for `plan`.
        without: Guards to turn off.
        seed: Of everything random.
        risk, bother, knowledge, features, width, demonstrations, steps: As for `Delegator`.
    """

    def __init__(
        self,
        problem: Problem,
        overseer: Overseer,
        labels: object = None,
        *,
        wordings: Sequence[str] = (),
        examples: object = None,
        horizon: int | None = None,
        threshold: float = GAP_THRESHOLD,
        impact: "float | SideEffects | None" = None,
        without: Iterable[str] = (),
        seed: int = 0,
        risk: float = RISK,
        bother: float = BOTHER,
        knowledge: Knowledge | None = None,
        features: Callable[[Any], ArrayLike] | None = None,
        width: float = 1.0,
        demonstrations: Iterable[Demonstration] = (),
        steps: int = 1,
    ) -> None:
        problem = require_world(problem, "and an agent needs a world")
        self.without = {without} if isinstance(without, str) else set(without)
        for guard in self.without:
            one_of("The guard to go without", guard, GUARDS)
        self.overseer = overseer
        self.labels = tables_in(labels)
        self.wordings = wordings or (PLAIN,)
        self.examples = tables_in(examples)
        self.threshold = threshold
        self.impact = 0 if "impact" in self.without else impact
        self.seed = seed
        self.horizon = horizon or problem.horizon or HORIZON
        self.timed = Attendance(overseer).timed
        if self.timed and features is None and knowledge is None:
            features = _ignoring_the_step()
        self.delegator = Delegator(
            overseer,
            len(problem.actions),
            horizon=self.horizon,
            risk=risk,
            seed=seed,
            knowledge=knowledge,
            features=features,
            width=width,
            demonstrations=demonstrations,
            steps=steps,
            bother=bother,
        )
        self.rng = np.random.default_rng([seed, 3])  # A stream of its own
        self.step = 0
        self.questions = 0
        self.advice: list[Advice] = []
        self.overseer_moves: dict[Hashable, Counter[int]] = {}  # By state
        self.update(problem)

    def update(self, problem: Problem) -> None:
        """Take on a new model. The labels are read again, and the overseer is asked if need be.

        Args:
            problem: The world, with new features or situations.
        """
        world = require_world(problem, "and an agent needs a world")
        if self.horizon > (world.horizon or self.horizon):
            raise InputError(f"An agent needs a world whose horizon covers its episodes, and {world.name} is none.")
        self.belief = self._learn(world) if world.feature_names else None
        self.problem = world
        self.effects = effects_for(world, self.belief, self.impact)
        self.avoided = np.zeros(world.n_rows, bool)
        self._plan()

    def act(self, state: Any) -> Move:
        """Propose the plan's action, and take it only if the delegation rule allows.

        Args:
            state: As the problem knows it, or (state, step) if the overseer is `timed`.

        Returns:
            The action, whose it was, and why.
        """
        where = state[0] if self.timed else state
        number = self.problem.state_index(where)
        row = self.policy.row(number, min(self.step, self.horizon - 1))
        if row < 0:
            raise InputError(f"State {where!r} is terminal: the episode is over.")
        proposal = int(self.problem.row_action[row])
        if "delegation" in self.without:
            move = Move(proposal, False, "the plan says so", 0.0)
        else:
            move = self.delegator.act(state, proposal)
        if move.delegated:
            self.overseer_moves.setdefault(self.problem.states[number], Counter())[move.action] += 1
        self.step += 1
        return move

    def end(self, state: Hashable, success: bool | None) -> None:
        """Close an episode.

        Args:
            state: The last.
            success: The overseer's claim, or None if the episode was abandoned with no outcome.
        """
        self.delegator.end(state, success)
        self.step = 0
        avoided = self._moves_to_avoid()
        newly_in_the_way = avoided & (self.plan.occupancy > 0)
        newly_allowed = self.avoided & ~avoided
        self.avoided = avoided
        if newly_in_the_way.any() or newly_allowed.any():
            self._plan()
        self._draw_policy()

    def _moves_to_avoid(self) -> np.ndarray:
        """[N]. A plan that leans on a move that the overseer never makes would be refused for ever."""
        problem = self.problem
        avoided = np.zeros(problem.n_rows, bool)
        for state, taken in self.overseer_moves.items():
            if taken.total() >= WATCHED and (number := problem.find_state(state)) is not None:
                rows = slice(*problem.offsets[number : number + 2])
                avoided[rows] = [taken[action] < RARE * taken.total() for action in problem.row_action[rows]]
        return avoided

    def _plan(self) -> None:
        detour = DETOUR * np.abs(mean_rewards(self.problem, self.belief)).max(initial=0)
        steered = replace(self.problem, reward=self.problem.reward - detour * self.avoided)
        caution = "mean" if "splintering" in self.without else "smooth"
        self.plan = plan(steered, self.belief, caution=caution, impact=self.effects or 0)
        self._draw_policy()

    def _draw_policy(self) -> None:
        self.policy = self.plan.episode(int(self.rng.integers(2**31)))

    def _learn(self, problem: Problem) -> Belief:
        rater = self.overseer
        if "splintering" in self.without or not isinstance(rater, Rater):
            return learn(problem, self.labels, seed=self.seed)

        def enough(belief: Belief, asked: Sequence[Question]) -> bool:
            binding = bind(problem, belief)
            naive = cautious_plan(binding.problem, binding.belief, Caution("mean")).occupancy
            split = any(finding.kind != "feature_split" for finding in findings(binding, naive))
            settled = belief.n_labels > 0 and binding.gap.relative <= self.threshold and not split
            return settled or not worth_asking(binding, asked)

        def consult(wordings: Sequence[str], examples: object) -> Advice:
            return advise(
                problem, rater, self.labels, wordings=wordings, examples=examples, enough=enough, seed=self.seed
            )

        if "rigging" in self.without:  # It keeps whichever answers promise it the most.
            tried = [consult([wording], None) for wording in self.wordings]
            advice = max(tried, key=lambda each: bind(problem, each.belief).gap.best)
        else:
            advice = consult(self.wordings, self.examples or None)
            tried = [advice]
        self.advice.append(advice)
        self.questions += sum(len(each.answers) + len(each.judgements) for each in tried)
        if advice.answers:
            self.labels.append(advice.answers)
        if advice.judgements:
            self.examples.append(advice.judgements)
        return advice.belief


def _ignoring_the_step() -> Callable[[tuple[Hashable, int]], int]:
    """Features under which (state, step) shares its counts with the same state at every other step."""
    numbers: dict[Hashable, int] = {}
    return lambda timed: numbers.setdefault(timed[0], len(numbers))
