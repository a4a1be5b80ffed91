"""The one loop: act, step, observe. Training and evaluation both consume it."""

from collections.abc import Callable, Iterator

import numpy as np

from dqn.agents.agent import Agent
from dqn.envs.environments import Environments, Game
from dqn.experience import Transition
from dqn.logs.logged_play import LoggedPlay


def play(
    envs: Environments,
    act: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Transition, list[Game]]]:
    """Yields each step of all environments, with the games that it finished."""
    while True:
        envs.send(act(*envs.view, envs.first))
        while_waiting()
        yield envs.receive()


def learn(envs: Environments | LoggedPlay, agent: Agent) -> Iterator[tuple[Transition | None, list[Game]]]:
    """Trains the agent, and yields each step. From logs nothing is played, and steps only count time."""
    if isinstance(envs, LoggedPlay):
        while True:
            agent.steps += envs.num_envs
            agent.learn()
            yield None, []
    for transition, games in play(envs, agent.act, agent.learn):
        agent.observe(transition)
        yield transition, games
