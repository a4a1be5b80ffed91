"""The loop of act, step and observe, for training and for evaluation."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dqn.agents.agent import Agent
from dqn.envs.environments import Environments, Game
from dqn.experience import Transition
from dqn.logs.logged_play import LoggedPlay

Act = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def play(
    envs: Environments,
    act: Act,
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Transition, list[Game]]]:
    """Yields each step of all environments, with the games that it finished."""
    while True:
        envs.send(act(*envs.view, envs.first))
        while_waiting()
        yield envs.receive()


def play_in_turns(groups: Sequence[tuple[Environments, Act]]) -> Iterator[tuple[int, list[Game]]]:
    """Yields a group's number and the games that its step finished, while any of its environments is needed.

    While one group's actions are chosen, the others step.
    """

    def send(envs: Environments, act: Act) -> None:
        envs.send(act(*envs.view, envs.first))

    waiting = deque(enumerate(groups))
    for group in groups:
        send(*group)
    while waiting:
        number, (envs, act) = turn = waiting.popleft()
        yield number, envs.receive()[1]
        if envs.needed is None or envs.needed.any():
            send(envs, act)
            waiting.append(turn)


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
