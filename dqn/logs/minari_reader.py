"""Reads a local Minari dataset. Its environment is never made, since that could run any code."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from minari.dataset.minari_storage import MinariStorage

from dqn.envs.actions import Actions
from dqn.envs.observations import spaces_of
from dqn.envs.wrappers import MASK, without_text
from dqn.errors import UserError
from dqn.experience import LoggedGames
from dqn.logs import columns
from dqn.logs.log import Log
from dqn.spaces import Spaces

STACK, BINS = "frame_stack", "action_bins"  # our keys in a dataset's metadata
DAMAGE = (OSError, ValueError, LookupError, TypeError, AssertionError, AttributeError, ImportError)


def read_minari(path: Path, wanted: Spaces | None, stack: int | None) -> Log:
    folder = path / "data" if (path / "data").is_dir() else path
    try:
        metadata = MinariStorage.read_raw_metadata(folder)
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise ValueError("its metadata lacks the spaces")
        storage = MinariStorage.read(folder)
        games, steps = int(storage.total_episodes), int(storage.total_steps)
        depth, bins = (int(metadata.get(key) or 0) or None for key in (STACK, BINS))
    except DAMAGE as error:
        raise UserError(f"env.data={path}: it is not a Minari dataset that can be read: {error}.") from None

    actions = Actions.of(wanted) if wanted else Actions.of_space(storage.action_space, bins)
    shown: gym.Env = gym.Env()
    shown.observation_space, left_out = without_text(storage.observation_space)
    shown.action_space = gym.spaces.Discrete(actions.count)
    frame = replace(spaces_of(shown, False), action_space=actions.to_json(False))
    if wanted and _form(frame) != _form(columns.single_frame(wanted)):
        raise UserError(
            f"env.data={path}: its observations are {storage.observation_space}, unlike the environment's. "
            f"{wanted.describe()}\nFor an Atari game, use env=GAME env.data={path}."
        )
    frame = columns.single_frame(wanted) if wanted else frame

    def chunks() -> Iterator[LoggedGames]:
        number = 0
        try:
            for episode in storage.get_episodes(range(games)):
                if len(episode["rewards"]):
                    yield _game(episode, frame, actions)
                number += 1
        except DAMAGE as error:
            raise UserError(f"env.data={path}, episode {number}: {error}.") from None

    notes = [f"observation[{key!r}] is text, so it is left out." for key in left_out]
    return Log(wanted or columns.stacked(frame, stack or depth), games, steps + games, chunks, notes)


def _form(frame: Spaces) -> Any:
    return (
        frame.shape,
        frame.dtype == "uint8",
        [(piece.path, piece.shape, piece.levels) for piece in frame.pieces],
    )


def _game(episode: dict[str, Any], frame: Spaces, actions: Actions) -> LoggedGames:
    """A game that was cut short gets one more row, for the observation that it ended on."""
    steps, terminated = len(episode["rewards"]), bool(episode["terminations"][-1])
    rows = steps + (not terminated)
    observation = np.asarray(frame.encode(episode["observations"]), frame.dtype)[:rows]
    reward = np.append(np.asarray(episode["rewards"], float), 0)[:rows]
    arrays = [observation[name] for name in frame.parts] or [observation]
    if len(observation) < rows or not all(
        np.isfinite(x).all() for x in (reward, *arrays) if x.dtype != np.uint8
    ):
        raise ValueError("an observation or a reward is missing, or is not finite")
    if np.any(episode["terminations"][:-1]):
        raise ValueError("it goes on after it terminated")
    masks = (episode["infos"] or {}).get(MASK)
    mask = np.ones((rows, actions.count), bool)
    if masks is not None and len(masks) > steps:
        mask = np.array([actions.joint_mask(row) for row in masks[:rows]])
    action = np.append(actions.numbers(episode["actions"]), 0)[:rows]
    last = np.arange(rows) == rows - 1
    return LoggedGames(observation, mask, action, reward, last & terminated, last, not terminated)
