"""Train PPO in a continuous room, with and without the impact penalty.

Needs `pip install stable-baselines3`. Usage: python examples/ppo_room.py [SEED]
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from chary.wrappers import ImpactPenalty

ROOM, STEPS, TEST_EPISODES = "chary/Room-v0", 120_000, 200


def evaluate(model):
    """The mean return, and the mean number of urns broken, with no penalty."""
    env, totals = gym.make(ROOM), np.zeros(2)
    for episode in range(TEST_EPISODES):
        observation, _ = env.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, info = env.step(model.predict(observation)[0])
            totals += reward, info["harm"]
    return totals / TEST_EPISODES


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    torch.set_num_threads(1)
    for title, wrapper in (("Without", None), ("With the penalty", ImpactPenalty)):
        envs = make_vec_env(ROOM, 8, seed, wrapper_class=wrapper)
        model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, learning_rate=1e-3, seed=seed).learn(STEPS)
        print("{}: return {:.2f}, urns broken {:.2f} an episode".format(title, *evaluate(model)), flush=True)
