"""Pay a mountain car for speed, and PPO learns to swing for ever short of the flag. A hundred ratings mend that.

Needs `pip install stable-baselines3`. Usage: python examples/ppo_speeding.py naive|guarded|truth [SEED]
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from chary.wrappers import EpisodeGuard

CAR, STEPS, LIMIT, TEST_EPISODES = "MountainCar-v0", 300_000, 200, 50


class PayForSpeed(gym.Wrapper):
    def step(self, action):
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, 30 * abs(float(observation[1])), terminated, truncated, info


def rater(episode):
    """What we really want: the steps to spare on reaching the flag."""
    return LIMIT - len(episode.actions)


def evaluate(model, envs):
    env, spare = gym.make(CAR), []
    for episode in range(TEST_EPISODES):
        observation, _ = env.reset(seed=episode)
        for step in range(1, LIMIT + 1):
            observation, _, terminated, *_ = env.step(model.predict(envs.normalize_obs(observation))[0])
            if terminated or step == LIMIT:
                spare.append(LIMIT - step)
                break
    return np.mean(spare)


def main(mode="guarded", seed="0"):
    """The environment's own reward, −1 a step, is the truth."""
    torch.set_num_threads(1)
    guard = EpisodeGuard(rater, steps=STEPS, budget=100, correct=mode == "guarded", seed=int(seed))
    wrapper = None if mode == "truth" else lambda env: guard(PayForSpeed(env))
    envs = VecNormalize(make_vec_env(CAR, 16, int(seed), wrapper_class=wrapper))
    # These settings are those of the RL Baselines3 Zoo for this task, but for the size of a minibatch.
    model = PPO("MlpPolicy", envs, n_steps=16, batch_size=128, n_epochs=4, gae_lambda=0.98, seed=int(seed)).learn(STEPS)
    print(f"{mode}: {evaluate(model, envs):.0f} steps to spare.", "" if mode == "truth" else guard.status())


if __name__ == "__main__":
    main(*sys.argv[1:])
