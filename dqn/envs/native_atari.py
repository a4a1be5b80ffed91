"""Atari on ALE's native environment, which emulates and prepares the frames in threads of its own."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Discrete

from dqn.envs.actions import Actions
from dqn.envs.atari import AtariSettings
from dqn.envs.backend import Backend, Outcome, View, read_spaces
from dqn.envs.observations import Reading
from dqn.runtime.limits import give_way
from dqn.spaces import Spaces

THREADS_PER_SPARE = 4  # In the time of one seeding, these play about as many steps as a seed lasts.
FULL_STRENGTH = [1.0]  # of a paddle

Seeded = tuple[AtariVectorEnv, np.ndarray, int]  # an emulator, with its first observation and lives


class NativeAtari(Backend):
    """A step runs in the background between `send` and `receive`.

    Each game has an emulator of its own, and not a row of a shared one. So a game that is not needed costs
    nothing, and one that is due for a seed changes places with a spare emulator that was seeded meanwhile.
    """

    def __init__(
        self,
        settings: AtariSettings,
        stack: int,
        num_envs: int,
        threads: int,
        spaces: Spaces | None = None,
        reading: Reading = "auto",
    ) -> None:
        self.num_envs, self.seeds_ahead = num_envs, -(-threads // THREADS_PER_SPARE)
        self._make: Callable[[], AtariVectorEnv] = partial(_emulator, settings, stack)
        self._maker = ThreadPoolExecutor(1, initializer=give_way)  # The emulators inherit its priority.
        self._seeder = ThreadPoolExecutor(threads, initializer=give_way)
        self._playing: list[Any] = [None] * num_envs
        self._idle = [first := self._new_emulator()]
        self._spares: dict[int, Future[Seeded]] = {}
        names = [action.name for action in first.ale.get_action_set()]
        one: gym.Env = gym.Env()
        one.observation_space, one.action_space = first.single_observation_space, Discrete(len(names))
        self.spaces = read_spaces(one, Actions.of_space(one.action_space, names=names), True, reading, spaces)
        self._mask = np.ones((num_envs, len(names)), bool)
        self._lives = np.zeros(num_envs, np.int32)

    def expect(self, seeds: np.ndarray) -> None:
        for seed in seeds.tolist():
            if seed not in self._spares:
                self._spares[seed] = self._seed(seed)

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> View:
        indices = np.flatnonzero(rows)
        self._idle += filter(None, (self._playing[row] for row in indices))
        starts = [self._spares.pop(x) if x in self._spares else self._seed(x) for x in seeds.tolist()]
        observation = np.empty((len(indices), *self.spaces.shape), np.uint8)
        for position, (row, start) in enumerate(zip(indices, starts, strict=True)):
            self._playing[row], observation[position], self._lives[row] = start.result()
        return View(observation, self._mask[rows])

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        if actions.min() < 0 or actions.max() >= self.spaces.num_actions:  # ALE would hang for ever
            raise ValueError(f"Actions must be in [0, {self.spaces.num_actions}), but are {actions}.")
        self._sent = range(self.num_envs) if needed is None else np.flatnonzero(needed).tolist()
        numbers = actions.tolist()
        for row in self._sent:
            self._playing[row].ale.send([numbers[row]], FULL_STRENGTH)

    def receive(self) -> Outcome:
        observation = np.zeros((self.num_envs, *self.spaces.shape), np.uint8)
        reward, lives, finals = np.zeros(self.num_envs, np.int32), self._lives.copy(), []
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        for row in self._sent:
            shown, points, is_over, is_cut, info = self._playing[row].ale.recv()
            observation[row], reward[row], lives[row] = shown[0], points[0], info["lives"][0]
            if is_over[0] or is_cut[0]:
                terminated[row], truncated[row] = is_over[0], is_cut[0]
                finals.append(info["final_obs"][0])
        ended = terminated | truncated
        view = View(observation, self._mask)
        final_view = view.with_rows(ended, View(np.array(finals), self._mask[ended])) if finals else view
        life_lost = (lives < self._lives) & ~ended  # after an ending, lives are the next game's
        self._lives = lives
        return Outcome(view, final_view, reward, reward, terminated, truncated, life_lost, {})

    def describe(self) -> list[str]:
        return [Actions.of(self.spaces).describe()]

    def close(self) -> None:
        self._maker.shutdown()
        self._seeder.shutdown(cancel_futures=True)
        self._playing, self._idle, self._spares = [], [], {}  # Their own close() leaves the threads running.

    def _new_emulator(self) -> AtariVectorEnv:
        """Making one holds Python's lock, so they are made one by one, while the earlier ones are seeded."""
        return self._maker.submit(self._make).result()

    def _seed(self, seed: int) -> Future[Seeded]:
        emulator = self._idle.pop() if self._idle else self._new_emulator()

        def start() -> Seeded:
            observation, info = emulator.reset(seed=np.array([seed]))
            return emulator, observation[0], info["lives"][0]

        return self._seeder.submit(start)


def _emulator(settings: AtariSettings, stack: int) -> AtariVectorEnv:
    return AtariVectorEnv(
        settings.game,
        num_envs=1,
        num_threads=1,
        max_num_frames_per_episode=settings.max_frames,
        repeat_action_probability=settings.sticky_probability,
        noop_max=settings.noop_max,
        frameskip=settings.frame_skip,
        maxpool=settings.max_pool,
        grayscale=settings.grey,
        img_height=settings.size[0],
        img_width=settings.size[1],
        stack_num=stack,
        autoreset_mode="SameStep",
        reward_clipping=False,  # it would hide the score
        use_fire_reset=False,  # neither protocol presses FIRE for the agent
    )
