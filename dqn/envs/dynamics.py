"""The table of transitions that some environments publish as `P`."""

import gymnasium as gym
import numpy as np

from dqn.experience import Dynamics


def dynamics_of(env: gym.Env) -> Dynamics | None:
    table, states, actions = getattr(env.unwrapped, "P", None), env.observation_space, env.action_space
    if not (table and isinstance(states, gym.spaces.Discrete) and isinstance(actions, gym.spaces.Discrete)):
        return None
    rows = [
        (state * actions.n + action, *outcome)
        for state in range(states.n)
        for action in range(actions.n)
        for outcome in table[state][action]
    ]
    return Dynamics._make([*map(np.array, zip(*rows, strict=True)), (int(states.n), int(actions.n))])
