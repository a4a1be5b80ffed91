"""Films an agent playing one game."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np

from dqn.agents.actor import fixed_player
from dqn.config.environment import Task
from dqn.envs.actions import action_names
from dqn.envs.environments import Game
from dqn.errors import UserError
from dqn.evaluation.scoring import Scoring, copies_in_process
from dqn.evaluation.searching import check_searchable, searching_player
from dqn.evaluation.video import resized, with_q_values, write_video
from dqn.experience import Values
from dqn.runs.files import replacing
from dqn.spaces import Spaces
from dqn.training.loop import play

ATARI_FPS = 60
VIDEO_HEIGHT, CLIP_SIDE = 420, 300
# Pygame otherwise looks for a screen and for speakers, and complains of those that it lacks.
OFFSCREEN = {"SDL_VIDEODRIVER": "offscreen", "SDL_AUDIODRIVER": "dummy"}


class Film:
    """One game on Gymnasium's wrappers, which can render it."""

    def __init__(self, task: Task, spaces: Spaces, values: Values, settings: Scoring) -> None:
        if settings.search:
            check_searchable(settings.search, task, spaces, 1)
        with warnings.catch_warnings(action="ignore"):  # one that cannot render gets our own message
            self._env = env = task.make_env("rgb_array", spaces)
        env_rng, rng = np.random.default_rng(settings.seed).spawn(2)
        self._envs, real = copies_in_process(task, spaces, lambda: env, 1, env_rng, settings.max_steps)
        self._player = (
            searching_player(
                settings.search, task, spaces, values, real, np.ones(1, bool), settings.epsilon, rng
            )
            if settings.search
            else fixed_player(values, settings.epsilon, rng)
        )
        self.fps = (
            ATARI_FPS / task.wrappers.frame_skip if task.protocol else env.metadata.get("render_fps") or 30
        )
        self.game: Game | None = None

    def pictures(self, show_q: bool = False, longest_side: int | None = None) -> Iterator[np.ndarray]:
        """What the agent faces before each of its actions."""
        names = action_names(self._envs.spaces) if show_q else []
        taken: list[np.ndarray] = []

        def act(observation: np.ndarray, mask: np.ndarray, first: np.ndarray) -> np.ndarray:
            action, picture = self._player(observation, mask, first), _render(self._env)
            q = self._player.choice.q
            if longest_side:
                picture = resized(picture, min(longest_side / max(picture.shape), 1))
            else:
                picture = resized(picture, max(VIDEO_HEIGHT // max(picture.shape), 1))
            taken.append(with_q_values(picture, q[0], mask[0], action[0], names) if show_q else picture)
            return action

        for _, games in play(self._envs, act):
            yield taken.pop()
            if games:
                self.game = games[0]
                return

    def close(self) -> None:
        self._envs.close()


def record(film: Film, path: Path, show_q: bool, max_steps: int | None) -> int:
    """Returns the count of frames."""
    with closing(film), sdl_drivers(**OFFSCREEN), replacing(path) as file:
        return write_video(file, path.suffix[1:].lower(), islice(film.pictures(show_q), max_steps), film.fps)


def clip(film: Film, steps: int) -> bytes:
    """The start of the game, as a small GIF."""
    with closing(film), sdl_drivers(**OFFSCREEN), io.BytesIO() as file:
        write_video(file, "gif", islice(film.pictures(longest_side=CLIP_SIDE), steps), film.fps)
        return file.getvalue()


@contextmanager
def sdl_drivers(**variables: str) -> Iterator[None]:
    """Within it, these environment variables are set."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def _render(env: gym.Env) -> np.ndarray:
    # Without a screen, MuJoCo's default renderer aborts the process.
    is_mujoco = hasattr(env.unwrapped, "mujoco_renderer")
    if is_mujoco and sys.platform == "linux" and not {"DISPLAY", "MUJOCO_GL"} & os.environ.keys():
        raise UserError("MuJoCo cannot render without a screen. Set MUJOCO_GL=egl or MUJOCO_GL=osmesa.")
    picture = env.render() if "rgb_array" in env.metadata.get("render_modes", ()) else None
    if not isinstance(picture, np.ndarray):
        raise UserError("This environment gives no pictures: it has no render mode rgb_array.")
    return np.ascontiguousarray(picture[:, :, :3], np.uint8)
