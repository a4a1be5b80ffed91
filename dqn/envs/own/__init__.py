"""The environments written for this project. `import dqn` registers them with Gymnasium."""

import gymnasium as gym

TETRIS = "dqn/Tetris-v0"


def register() -> None:
    gym.register("dqn/Gridworld-v0", f"{__name__}.gridworld:Gridworld", max_episode_steps=200)
    gym.register("dqn/Crawler-v0", f"{__name__}.crawler:Crawler", max_episode_steps=500)
    gym.register(TETRIS, f"{__name__}.tetris:Tetris")
