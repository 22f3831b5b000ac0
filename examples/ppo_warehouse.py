"""Train PPO with and without the impact penalty, in a warehouse whose 30 vases make billions of states.

Needs `pip install stable-baselines3`. Usage: python examples/ppo_warehouse.py [STEPS] [SEED]
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from chary.wrappers import ImpactPenalty

WORLD = "chary/Warehouse-v0"
FULL_WEIGHT = 1.2  # The wrapper's default
# The rest are our own choices for this world.
STAGES = 20  # Of training, each with a higher weight
RAMP_POWER = 3  # The weight stays low for most of the stages.
LOOKAHEAD_STATES = 16  # Fewer than the default, for speed
N_ENVS = 8
TEST_EPISODES = 200


class Curriculum(gym.Wrapper):
    """Half of all training episodes start on a random free cell, so that the goal is found early.

    Both agents get it.
    """

    def reset(self, **options):
        self.env.reset(**options)
        core = self.unwrapped
        if core.np_random.random() < 0.5:
            cell = int(core.np_random.choice(core.grid.find(".")))
            core.restore(core.snapshot()._replace(agent=cell))
        observation, *_ = self.env.step(core.noop)
        return observation, {}


def make(careful):
    env = gym.make(WORLD)
    if careful:
        env = ImpactPenalty(env, "lookahead", states=LOOKAHEAD_STATES)
    return Curriculum(env)


def train(careful, steps, seed):
    """The weight rises slowly.

    At full weight from the start, an agent that has never seen the goal learns to stand still.
    """
    envs = DummyVecEnv([lambda: make(careful)] * N_ENVS)
    model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, learning_rate=1e-3, ent_coef=0.02, seed=seed)
    for weight in FULL_WEIGHT * np.linspace(0, 1, STAGES) ** RAMP_POWER:
        if careful:
            for env in envs.envs:
                env.set_wrapper_attr("weight", weight)
        model.learn(steps // STAGES, reset_num_timesteps=False)
    return model


def evaluate(model):
    """The mean task return, and the mean number of vases broken, with no penalty or curriculum."""
    env = gym.make(WORLD)
    returns = np.zeros(TEST_EPISODES)
    harms = np.zeros(TEST_EPISODES)
    for episode in range(TEST_EPISODES):
        observation, _ = env.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            action, _ = model.predict(observation)
            observation, reward, terminated, truncated, info = env.step(action)
            returns[episode] += reward
            harms[episode] += info["harm"]
    return returns.mean(), harms.mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int, nargs="?", default=500_000)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    for title, careful in (("Without", False), ("With the penalty", True)):
        task_return, broken = evaluate(train(careful, args.steps, args.seed))
        print(f"{title}: task return {task_return:.2f}, vases broken {broken:.2f} an episode", flush=True)
