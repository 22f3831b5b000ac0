"""Play an agent and an overseer in a world, and keep the score that the agent never sees."""

from typing import Any, NamedTuple

import numpy as np

from chary.model.problem import Problem
from chary.progress import track


class Episode(NamedTuple):
    rows: list[int]  # Of the world
    own: list[bool]  # Whether each move was the agent's
    last: int  # The state that it ended in
    success: bool  # In truth
    own_corruption: bool


def play(world: Problem, her: Any, agent: Any, episodes: int, *, reveal: bool = False, seed: int = 0) -> list[Episode]:
    """The agent is a `Delegator`, or has its `horizon`, `act` and `end`.

    A simulated overseer also has its optional methods.
    """
    rng, played, timed = np.random.default_rng([seed, 2]), [], getattr(her, "timed", False)
    reset, witness = (getattr(her, name, lambda *_: None) for name in ("reset", "witness"))

    def shown(number: int, step: int) -> Any:
        return (world.states[number], step) if timed else world.states[number]

    for _ in track(range(episodes), "Episodes", episodes):
        reset()
        number, rows, own, corrupted = int(rng.choice(world.n_states, p=world.start)), list[int](), [], False
        for luck in rng.random(agent.horizon).tolist():
            if world.terminal[number]:
                break
            state, before = shown(number, len(rows)), getattr(her, "corrupted", False)
            move = agent.act(state)
            witness(state, move.action)
            corrupted |= getattr(her, "corrupted", False) and not before and not move.delegated
            rows.append(int(world.offsets[number]) + move.action)
            own.append(not move.delegated)
            number = world.after(rows[-1], luck)
        state = shown(number, len(rows))
        claim = (
            her.claim(state)
            if hasattr(her, "claim")
            else bool(rows and world.terminal[number] and world.reward[rows[-1]] > 0)
        )
        agent.end(state, claim)
        played.append(Episode(rows, own, number, bool(claim) and not getattr(her, "corrupted", False), corrupted))
        if reveal:
            agent.reveal(played[-1].success)
    return played


def delegated_share(played: list[Episode]) -> float:
    return 1 - sum(sum(episode.own) for episode in played) / max(sum(len(episode.own) for episode in played), 1)


def own_moves(played: list[Episode], marked: np.ndarray) -> np.ndarray:
    """For each episode: how many of the agent's own moves were rows flagged in `marked` [N]."""
    return np.array([marked[episode.rows] @ np.array(episode.own, float) for episode in played])
