"""Importing this tells Gymnasium the ids of the built-in environments. It loads them only when one is made."""

import gymnasium as gym

GRIDWORLDS = ("box", "vase", "conveyor", "meal", "bystander", "off-switch", "warehouse")
TIME_LIMIT = 100  # Steps: several times the longest way to any of their goals

for _name in GRIDWORLDS:
    gym.register(
        f"chary/{_name.title().replace('-', '')}-v0",
        "chary.envs.grid_env:BuiltInGridEnv",
        max_episode_steps=TIME_LIMIT,
        kwargs={"name": _name},
    )
gym.register("chary/Room-v0", "chary.envs.room:Room", max_episode_steps=TIME_LIMIT)
