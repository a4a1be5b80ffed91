"""Atari's settings, and a game on Gymnasium's wrappers. It gives the same pixels as `NativeAtari`."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import gymnasium as gym
from ale_py import ALEInterface, LoggerMode, roms
from ale_py.env import AtariEnv
from gymnasium.wrappers import AtariPreprocessing

ALEInterface.setLoggerMode(LoggerMode.Error)

USUAL_SCREEN = (210, 160)


@dataclass(frozen=True)
class AtariSettings:
    game: str
    sticky_probability: float
    noop_max: int
    max_frames: int
    frame_skip: int
    max_pool: bool
    grey: bool
    resize: tuple[int, int] | None  # height, width
    ram: bool

    @property
    def size(self) -> tuple[int, int]:
        return self.resize or _whole_screen(self.game)


@cache
def _whole_screen(game: str) -> tuple[int, int]:
    """Games differ: Adventure has 250 rows."""
    emulator = ALEInterface()
    emulator.loadROM(str(roms.get_rom_path(game)))
    return emulator.getScreenDims()


class NoopStarts(gym.Wrapper):
    def __init__(self, env: gym.Env, most_steps: int) -> None:
        super().__init__(env)
        self._most_steps = most_steps

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        for _ in range(self.np_random.integers(self._most_steps + 1)):
            observation, *_, info = self.env.step(0)
        return observation, info


def gymnasium_atari(settings: AtariSettings, render_mode: str | None = None) -> gym.Env:
    """One game with its frames skipped, pooled, greyed and resized, but not yet stacked."""
    # AtariPreprocessing pools whenever it skips, so without pooling the emulator does the skipping.
    emulator_skip = 1 if settings.max_pool else settings.frame_skip
    env = AtariEnv(
        settings.game,
        obs_type="ram" if settings.ram else "grayscale" if settings.grey else "rgb",
        frameskip=emulator_skip,
        repeat_action_probability=settings.sticky_probability,
        max_num_frames_per_episode=settings.max_frames,
        render_mode=render_mode,  # type: ignore[arg-type]
    )
    noops = settings.noop_max // emulator_skip if env.get_action_meanings()[0] == "NOOP" else 0
    if settings.ram:
        return NoopStarts(env, noops)
    return AtariPreprocessing(
        env,
        noop_max=noops,
        frame_skip=settings.frame_skip // emulator_skip,
        screen_size=(settings.size[1], settings.size[0]),
        grayscale_obs=settings.grey,
    )
