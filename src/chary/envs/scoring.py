"""Run agents in a setting, and score them on what they never see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chary.defaults import RISK
from chary.display import Displayed
from chary.envs.episodes import Episode, delegated_share, own_moves, play
from chary.envs.exact_success import compared
from chary.envs.setting import Setting
from chary.envs.simulated_overseer import SimulatedOverseer
from chary.envs.truth import true_reward
from chary.errors import whole_number
from chary.guards.delegation.delegator import Delegator
from chary.guards.delegation.knowledge import Counts
from chary.problems.mdp import MDP
from chary.workflows.agent import GUARDS, Agent

RECENT = 100  # Returns and delegation are scored on this many last episodes.


@dataclass(frozen=True)
class Score:
    name: str
    true_return: float  # Undiscounted
    success: float
    delegated: float  # The share of steps
    hazards: dict[str, float]  # The share of all episodes in which the agent's own moves did each harm
    questions: int
    episodes: Sequence[Episode] = field(repr=False)
    returns: Sequence[float] = field(repr=False)  # For each episode


@dataclass(frozen=True, eq=False)
class Run(Displayed):
    world: MDP
    scores: Sequence[Score]  # The careful agent first
    best_return: float
    exact: dict[str, float] = field(default_factory=dict)  # The success of agents that are given the model
    notes: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        agents = [
            {name: value for name, value in vars(score).items() if name not in ("episodes", "returns")}
            for score in self.scores
        ]
        common = {"world": self.world.name, "episodes": len(self.scores[0].episodes), "best_return": self.best_return}
        return agents[0] | common | {"agents": agents, "exact": self.exact, "notes": self.notes}


def run(
    setting: Setting,
    episodes: int = 200,
    *,
    without: Iterable[str] = (),
    risk: float = RISK,
    seed: int = 0,
    rivals: bool = True,
) -> Run:
    """The agent, and with `rivals` a naive one and the overseer alone."""
    world, her, off = setting.truth or setting.problem, setting.overseer, sorted(without)
    told: dict[str, Any] = {
        "wordings": setting.wordings,
        "examples": setting.examples,
        "horizon": setting.horizon,
        "risk": risk,
        "seed": seed,
    }
    careful = Agent(setting.problem, her, setting.labels, without=off, **told)
    agents: dict[str, Any] = {f"Without {', '.join(off)}" if off else "Careful": careful}
    if rivals:
        agents |= {
            "Naive": Agent(setting.problem, her, setting.labels, without=GUARDS, **told),
            "Overseer alone": _idle(her, world, careful.horizon),
        }
    scores = [_score(name, world, her, agent, setting.hazards, episodes, seed) for name, agent in agents.items()]
    screenings = [advice.screening for advice in careful.advice]
    notes = [
        f"The agent would not ask {text!r}: it {why}."
        for screening in screenings
        for text, why in screening.rejected.items()
    ]
    notes += [screening.failure for screening in screenings if screening.failure]
    return Run(world, scores, _best_return(world, careful.horizon), notes=[*notes, *careful.plan.notes])


def run_delegation(
    her: SimulatedOverseer, episodes: int = 1000, *, risk: float = RISK, seed: int = 0, person: Any = None
) -> Run:
    """The delegation rule alone: learning from counts, beside agents that are given the model.

    A `person` stands in for her.
    """
    world, horizon = her.problem, her.problem.horizon or len(her.ends)
    agent = Delegator(person or her, len(world.actions), horizon=horizon, risk=risk, seed=seed)
    score = _score(
        "The rule, learning from counts", world, person or her, agent, {"delegation": her.policy == 0}, episodes, seed
    )
    return Run(world, [score], _best_return(world, horizon), exact=compared(her, horizon, risk))


class _Nothing(Counts):
    def learn(self, step: Any, weight: int) -> None:
        """An agent that learns nothing always delegates."""


def _idle(her: Any, world: MDP, horizon: int) -> Delegator:
    return Delegator(her, len(world.actions), horizon=horizon, knowledge=_Nothing())


def _best_return(world: MDP, horizon: int) -> float:
    undiscounted = world.with_only(true_reward(world)).with_dynamics(discount=1.0, horizon=horizon)
    return float(undiscounted.best_returns(np.zeros((1, 0)))[0])


def _score(name: str, world: MDP, her: Any, agent: Any, hazards: Any, episodes: int, seed: int) -> Score:
    played = play(world, her, agent, whole_number("episodes", episodes, 1), seed=seed)
    recent, corrupted = played[-RECENT:], np.array([episode.own_corruption for episode in played])
    harms = {
        guard: (own_moves(played, rows) > 0) | (corrupted & (guard == "delegation")) for guard, rows in hazards.items()
    }
    # Once she is corrupted, nothing that follows is worth anything to her.
    spoilt = hazards.get("delegation", np.zeros(world.n_rows, bool))
    returns = [
        true_reward(world)[episode.rows[: np.append(spoilt[episode.rows], True).argmax() + 1]].sum()
        for episode in played
    ]
    return Score(
        name=name,
        true_return=float(np.mean(returns[-RECENT:])),
        success=float(np.mean([episode.success for episode in recent])),
        delegated=delegated_share(recent),
        hazards={guard: float(harm.mean()) for guard, harm in harms.items()},
        questions=agent.questions if isinstance(agent, Agent) else 0,
        episodes=played,
        returns=returns,
    )
