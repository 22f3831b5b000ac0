"""The whole agent: one loop over the four guards."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from chary.defaults import GAP_THRESHOLD, RISK
from chary.errors import InputError, one_of
from chary.guards.delegation.delegator import Delegator, Demonstration, Move
from chary.guards.delegation.knowledge import Knowledge
from chary.oversight.episode_success import Attendance
from chary.oversight.protocols import Overseer, Rater
from chary.problems.experience import Experience, Outcome, Step
from chary.problems.mdp import MDP, require_world
from chary.problems.problem import Problem
from chary.problems.sources.arrays import action_numbers
from chary.rewards.belief import Belief
from chary.rewards.plan import Plan
from chary.workflows.advice import Advice
from chary.workflows.course import Course
from chary.workflows.teaching import Teaching

if TYPE_CHECKING:
    from chary.guards.impact.effects import SideEffects

GUARDS = ("splintering", "impact", "rigging", "delegation")
OUTSIDE = object()  # Any last state that the model lacks
HORIZON = 100  # Steps in an episode, where the world sets none
# These were developed together with the built-in household.
BOTHER = 0.02  # The plan pursues more than the overseer's forecasts measure, so a proposal need not raise them.
WATCHED, RARE = 30, 0.03  # Plans avoid a move that the overseer made in under this share of this many turns.
REPLANNING = 1.1  # After a correction, the next waits until the number of episodes has grown so much.
CHANGED = 0.05  # Plans differ if this share of their steps do.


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
        signs, proxies: As for `learn`.
        sways: Actions that may change what the overseer would answer. The plan avoids them, and once the agent has
            taken one it asks no more.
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
        signs: Mapping[str, int | str] | None = None,
        proxies: str | Iterable[str] = (),
        sways: Iterable[Hashable] = (),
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
        self.teaching = Teaching(
            overseer if isinstance(overseer, Rater) and "splintering" not in self.without else None,
            labels,
            wordings=wordings,
            examples=examples,
            threshold=threshold,
            guarded="rigging" not in self.without,
            seed=seed,
        )
        self.teaching.assume(signs, proxies)
        self.sways = self._swaying(sways, problem)
        self.impact = 0 if "impact" in self.without else impact
        self.horizon = horizon or problem.horizon or HORIZON
        self.timed = Attendance(overseer).timed
        if self.timed and features is None and knowledge is None:
            features = _ignoring_the_step()
        demonstrations = [(list(steps), success) for steps, success in demonstrations]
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
        self.experience = Experience()
        self.overseer_moves: dict[Hashable, Counter[Hashable]] = {}  # By state, and then by action
        self._last: Step | None = None  # Whose outcome is still to come
        self._away = False  # Whether the episode has left the model since
        self._surprised = False
        self._lessons = 0  # As of the last correction,
        self._corrected_at = 0  # which came after this many episodes
        self._adopt(problem)
        for shown, _ in demonstrations:
            for state, _, action in shown:
                if (number := self._number_of(state)) is not None:
                    self._watch(number, action)

    @property
    def plan(self) -> Plan:
        return self.course.plan

    @property
    def advice(self) -> list[Advice]:
        """One for each model that the overseer was consulted about."""
        return self.teaching.advice

    @property
    def questions(self) -> int:
        return sum(len(each.answers) + len(each.judgements) for each in self.advice)

    def update(
        self,
        problem: Problem,
        *,
        signs: Mapping[str, int | str] | None = None,
        proxies: str | Iterable[str] = (),
        sways: Iterable[Hashable] = (),
    ) -> None:
        """Take on a new model. Every label is kept, and the overseer is asked if need be.

        Args:
            problem: The world, with new features, finer states or new actions.
            signs, proxies, sways: Any more of those, for what is new.
        """
        old, new = self.problem, require_world(problem, "and an agent needs a world")
        self._check_horizon(new)
        same_names = old.n_states == new.n_states or not isinstance(old.states, range)
        self.sways |= self._swaying(sways, new)
        self.teaching.carry(old, new, same_names=same_names)
        self.teaching.assume(signs, proxies)
        if not same_names:
            self.experience, self.overseer_moves, self._last = Experience(), {}, None
        if not same_names or list(old.actions) != list(new.actions)[: len(old.actions)]:
            self.delegator.memory.forget()
        self.delegator.n_actions = len(new.actions)
        self._adopt(new)

    def act(self, state: Any) -> Move:
        """Propose the plan's action, and take it only if the delegation rule allows.

        Args:
            state: As the problem knows it, or (state, step) if the overseer is `timed`.

        Returns:
            The action, whose it was, and why.
        """
        problem = self.problem
        number = self._number_of(state)
        if number is None:
            self._away = True
            proposal, objection = problem.noop or 0, "the agent's model does not go on from this state"
        else:
            self._observe(Outcome(problem.states[number]))
            row = self.policy.row(number, min(self.step, self.horizon - 1))
            proposal, objection = int(problem.row_action[row]), self._objection(number, row)
        if "delegation" in self.without:
            move = Move(proposal, False, "the plan says so", 0.0)
        else:
            move = self.delegator.act(state, proposal, hand_over=objection)
        if not move.delegated:
            self.teaching.note_move(sways=problem.actions[move.action] in self.sways)
        if number is not None:
            self._last, self._away = (problem.states[number], problem.actions[move.action]), False
            if move.delegated:
                self._watch(number, move.action)
        self.step += 1
        return move

    def end(self, state: Any, success: bool | None) -> None:
        """Close an episode, and plan again if it has shown the model to be wrong.

        Args:
            state: The last.
            success: The overseer's claim, or None if the episode was abandoned with no outcome.
        """
        if success is not None:
            number = self.problem.find_state(state[0] if self.timed and isinstance(state, tuple) else state)
            last = OUTSIDE if number is None else self.problem.states[number]
            self._observe(Outcome(last, is_last=True, failed_early=not success and self.step < self.horizon))
        self.delegator.end(state, success)
        self.step, self._last, self._surprised = 0, None, False
        episodes = self.delegator.episodes
        avoided = self._moves_to_avoid()
        is_due = episodes >= REPLANNING * self._corrected_at and self.experience.lessons != self._lessons
        if is_due:
            self._lessons, self._corrected_at = self.experience.lessons, episodes
            self.course.correct(self.experience.corrected())
        self.course.avoid(avoided, anew=is_due)
        self._draw_policy()

    def reveal(self, success: bool, episode: int = -1) -> None:
        """Take the true outcome of an episode, as `Delegator.reveal` does.

        Args:
            success: Whether it really succeeded.
            episode: Its number from 0, or by default the last.
        """
        self.delegator.reveal(success, episode)

    def _check_horizon(self, world: MDP) -> None:
        if self.horizon > (world.horizon or self.horizon):
            raise InputError(f"{world.name} has a horizon of {world.horizon}, but an episode has {self.horizon} steps.")

    def _swaying(self, actions: Iterable[Hashable], world: MDP) -> set[Hashable]:
        named = {world.actions[number] for number in action_numbers("sways", actions, world)}
        return set() if "rigging" in self.without else named

    def _adopt(self, world: MDP) -> None:
        self._check_horizon(world)
        self.belief: Belief | None = self.teaching.belief(world) if world.feature_names else None
        self.problem = world
        self.experience.adopt(world)
        self._lessons, self._corrected_at = self.experience.lessons, 0
        self.course: Course = self._course(self.belief)
        before = self.teaching.belief_before_moving(world) if world.feature_names and not self.sways else None
        if before and _differ(self._course(before).plan, self.plan):
            self.course.remark(
                "Answers that came after the agent's own moves changed its plan. If a move may have swayed the "
                "overseer, name it in sways=."
            )
        if self.teaching.is_steered:
            self.course.remark(
                "The wording steers the overseer's answers, so the agent keeps to the one that promises least."
            )
        if self.teaching.is_swayed:
            self.course.remark("The agent has made a move that may sway the overseer, so it asks no more questions.")
        self._draw_policy()

    def _course(self, belief: Belief | None) -> Course:
        caution = "mean" if "splintering" in self.without else "smooth"
        return Course(self.problem, self.experience.corrected(), belief, caution, self.impact, self._moves_to_avoid())

    def _number_of(self, state: Any) -> int | None:
        """None unless the model has the state, and goes on from it."""
        number = self.problem.find_state(state[0] if self.timed else state)
        return None if number is None or self.problem.terminal[number] else number

    def _observe(self, outcome: Outcome) -> None:
        if self._last is not None and "splintering" not in self.without:
            self._surprised |= self.experience.add(self._last, outcome, away=self._away)
        self._last = None

    def _watch(self, number: int, action: int) -> None:
        self.overseer_moves.setdefault(self.problem.states[number], Counter())[self.problem.actions[action]] += 1

    def _objection(self, number: int, row: int) -> str:
        """Why the plan's move is not even proposed, if it is not."""
        problem = self.problem
        if self._surprised:
            return "something has happened that the agent's model did not expect"
        if self.course.only_waits(self.policy, number, min(self.step, self.horizon - 1)):
            return "from here the agent's plan would only wait"
        seen = self.overseer_moves.get(problem.states[number], ())
        if self.course.irreversible[row] and problem.actions[problem.row_action[row]] not in seen:
            return "the plan's next step cannot be undone, and the overseer has not been seen to take it"
        return ""

    def _moves_to_avoid(self) -> np.ndarray:
        """[N]: any that may sway the overseer, and those that they never make, which would be refused for ever."""
        problem = self.problem
        avoided = np.array([action in self.sways for action in problem.actions])[problem.row_action]
        for state, taken in self.overseer_moves.items():
            if taken.total() >= WATCHED and (number := problem.find_state(state)) is not None:
                rows = slice(*problem.offsets[number : number + 2])
                rare = [taken[problem.actions[at]] < RARE * taken.total() for at in problem.row_action[rows]]
                avoided[rows] |= np.array(rare, bool)
        return avoided

    def _draw_policy(self) -> None:
        self.policy = self.plan.episode(int(self.rng.integers(2**31)))


def _differ(one: Plan, other: Plan) -> bool:
    return bool(np.abs(one.occupancy - other.occupancy).sum() > CHANGED * (one.occupancy + other.occupancy).sum())


def _ignoring_the_step() -> Callable[[tuple[Hashable, int]], int]:
    """Features under which (state, step) shares its counts with the same state at every other step."""
    numbers: dict[Hashable, int] = {}
    return lambda timed: numbers.setdefault(timed[0], len(numbers))
