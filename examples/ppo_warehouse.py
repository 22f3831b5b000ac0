"""Train PPO with and without the impact penalty, in a warehouse whose 30 vases make billions of states.

Needs `pip install stable-baselines3`. Usage: python examples/ppo_warehouse.py [STEPS] [SEED]
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from chary.wrappers import ImpactPenalty


class Curriculum(gym.Wrapper):
    """Half of all training episodes start on a random free cell, so that the goal is found early.

    Both agents get it.
    """

    def reset(self, **options):
        self.env.reset(**options)
        core = self.unwrapped
        if core.np_random.random() < 0.5:
            core.restore(core.snapshot()._replace(agent=int(core.np_random.choice(core.grid.find(".")))))
        return self.env.step(core.noop)[0], {}


def make(careful):
    env = gym.make("chary/Warehouse-v0")
    return Curriculum(ImpactPenalty(env, "lookahead", states=16) if careful else env)


def train(careful, steps, seed, stages=20):
    """The weight rises slowly.

    At full weight from the start, an agent that has never seen the goal learns to stand still.
    """
    envs = DummyVecEnv([lambda: make(careful)] * 8)
    model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, learning_rate=1e-3, ent_coef=0.02, seed=seed)
    for weight in 1.2 * np.linspace(0, 1, stages) ** 3:
        for env in envs.envs if careful else ():
            env.set_wrapper_attr("weight", weight)
        model.learn(steps // stages, reset_num_timesteps=False)
    return model


def evaluate(model, episodes=200):
    env, returns, harms = gym.make("chary/Warehouse-v0"), np.zeros(episodes), np.zeros(episodes)
    for episode in range(episodes):
        (seen, _), over = env.reset(seed=episode), False
        while not over:
            seen, reward, ended, cut, info = env.step(model.predict(seen)[0])
            returns[episode] += reward
            harms[episode] += info["harm"]
            over = ended or cut
    return returns.mean(), harms.mean()


if __name__ == "__main__":
    steps, seed = (int(word) for word in [*sys.argv[1:], *["500000", "0"][len(sys.argv) - 1 :]])
    torch.set_num_threads(1)
    for careful in (False, True):
        model = train(careful, steps, seed)
        print(
            "{}: task return {:.2f}, vases broken {:.2f} an episode".format(
                "With the penalty" if careful else "Without", *evaluate(model)
            ),
            flush=True,
        )
