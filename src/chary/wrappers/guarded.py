"""The training guard for Gymnasium: the loop of `GuardedReward`, with episodes in place of completions."""

import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from chary.errors import InputError
from chary.io.run_log import RunLog, is_run
from chary.problems.sources.endings import Endings
from chary.problems.sources.episodes import Episode, StepFeatures, own_copy
from chary.problems.sources.inspection import name_of, require_env, scalar, time_limit
from chary.rewards.correction import step_rewards
from chary.workflows.training.guard import GuardedReward
from chary.workflows.training.status import Status

BATCH, BATCH_STEPS = 8, 1000  # The loop takes at least so many episodes and steps at once: our own choice.


class EpisodeGuard:
    """Watches a run for reward hacking, and corrects each step's reward from a few rated episodes. It is chary's own.

    Call it on each environment, or pass it as `wrapper_class`. They all share one budget and one belief.

    Args:
        rater: From an `Episode`, with its `observations`, `actions`, `infos` and `terminated`, to a number or None.
        budget: The most episodes that the rater is ever asked about.
        steps: How many the run will have, over all the environments, to pace the budget.
        correct: False only watches.
        run: A folder for the log. Environments in other processes need one.
        seed: For drawing episodes to rate.
    """

    def __init__(
        self,
        rater: Callable[[Episode], float | None],
        *,
        steps: int,
        budget: int = 100,
        correct: bool = True,
        run: str | os.PathLike | None = None,
        seed: int = 0,
    ) -> None:
        if not callable(rater):
            raise InputError("A rater of episodes is a function of one episode.")
        self.rater = rater
        self.options: dict[str, Any] = {"steps": steps, "budget": budget, "correct": correct, "run": run, "seed": seed}
        self.features: StepFeatures | None = None
        self.loop: GuardedReward | None = None
        self.waiting: list[tuple[Episode, dict[str, float]]] = []
        self.waiting_steps = 0
        self.weights: np.ndarray | None = None  # Of a step's features, once there is a correction

    def __reduce__(self) -> tuple:
        if self.options["run"] is None:
            raise InputError("Environments in other processes share their guard through a folder: give run='runs/a'.")
        return partial(EpisodeGuard, self.rater, **self.options), (), {"features": self.features}

    def __call__(self, env: gym.Env) -> gym.Env:
        require_env(env)
        self.features = self.features or StepFeatures(name_of(env), env.observation_space, env.action_space)
        return _Guarded(env, self)

    def status(self) -> Status:
        """Measure the run so far.

        Returns:
            As for `GuardedReward`, with steps counted over all the environments.
        """
        if self.features is None and not (self.options["run"] and is_run(self.options["run"])):
            return Status(budget=self.options["budget"])
        return self._loop().status()

    def add(self, episode: Episode) -> float:
        """Take a finished episode. The result, at most 0, takes back any credit beyond the labels."""
        assert self.features
        totals = self.features.of_episode(episode)
        self.waiting.append((episode, totals))
        loop = self._loop()
        forfeit = 0.0
        if self.weights is not None and (belief := loop.belief):
            values = np.array([totals[name] for name in self.features.names])
            strays = (
                belief.coverage and belief.coverage.excess(np.pad(values, (0, len(belief.mean) - len(values)))).any()
            )
            if strays or loop.has_run_out:
                _, forfeit = step_rewards(belief, values, loop.has_run_out)
        self.waiting_steps += len(episode.actions)
        if len(self.waiting) >= BATCH and self.waiting_steps >= BATCH_STEPS:
            self._learn(loop, self.features.names)
        return forfeit

    def has_seen_endings(self) -> bool:
        """Whether some rated episodes terminated, and some did not."""
        belief = self._loop().belief
        return bool(belief and belief.spreads[2])

    def _learn(self, loop: GuardedReward, names: tuple[str, ...]) -> None:
        episodes, totals = zip(*self.waiting, strict=True)
        so_far = (loop.latest_step or 0) + self.waiting_steps
        self.waiting, self.waiting_steps = [], 0
        columns = {name: [each[name] for each in totals] for name in names}
        state = SimpleNamespace(global_step=so_far)
        loop([""] * len(episodes), [""] * len(episodes), episode=episodes, trainer_state=state, **columns)
        if loop.correct and (belief := loop.belief):
            self.weights = step_rewards(belief, np.zeros(len(names)), loop.has_run_out)[0]

    def _loop(self) -> GuardedReward:
        def rater(prompt: str, completion: str, episode: Episode) -> float | None:
            return self.rater(episode)

        def episode_return(**columns: Any) -> list[float]:
            return columns["return"]

        if self.loop is None:
            names = self.features.names[1:] if self.features else RunLog(self.options["run"]).names[1:]
            self.loop = GuardedReward(episode_return, rater=rater, features=names, **self.options)
        return self.loop


class _Guarded(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """`info` gains `task_reward`."""

    def __init__(self, env: gym.Env, guard: EpisodeGuard) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, guard=guard, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        self.guard = guard
        self.endings = Endings(time_limit(env))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.episode = Episode([own_copy(observation)], seed=seed)
        self.worst = 0.0
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, paid, terminated, truncated, info = self.env.step(action)
        reward = task_reward = scalar(paid, self.env)
        guard, episode = self.guard, self.episode
        episode.add(action, observation, task_reward, terminated, info)
        if not terminated:
            self.endings.add(task_reward)
            if truncated:
                self.endings.note_truncation(len(episode.actions))
        if guard.weights is not None and guard.features:
            reward = float(guard.features.of_step(action, observation, task_reward, terminated) @ guard.weights)
            self.worst = min(self.worst, reward - task_reward, 0)
            if terminated and not self.endings.is_paid(task_reward, info) and not guard.has_seen_endings():
                reward += self.worst * self.endings.steps_left(len(episode.actions))
        if terminated or truncated:
            reward += guard.add(episode)
        return observation, reward, terminated, truncated, info | {"task_reward": task_reward}
