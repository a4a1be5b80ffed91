"""Writes games as a table or as a Minari dataset. Every number reads back as it was."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from dqn.envs.actions import Actions
from dqn.envs.wrappers import MASK
from dqn.logs import columns
from dqn.runs.files import replacing
from dqn.spaces import NUMBERS, Spaces

GAMES_AT_ONCE = 256


class PlayedGame(NamedTuple):
    """Its observations are single frames. They and the masks have one more row than the rest."""

    observation: np.ndarray
    mask: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: bool


def write_table(path: Path, games: Iterable[PlayedGame], spaces: Spaces, has_mask: bool) -> None:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    frame = columns.single_frame(spaces)
    names, cells = columns.observation_columns(frame), Actions.of(spaces).cells()
    starts = np.concatenate([piece.start or [0] * piece.size for piece in columns.pieces_of(frame)])

    def tables() -> Iterator[Any]:
        numbered = enumerate(games)
        while some := list(islice(numbered, GAMES_AT_ONCE)):
            lengths = [len(game.action) for _, game in some]
            terminated = np.zeros(sum(lengths), bool)
            terminated[np.cumsum(lengths) - 1] = [game.terminated for _, game in some]
            observation = np.concatenate([game.observation[:-1] for _, game in some]).reshape(
                sum(lengths), -1
            )
            mask = np.concatenate([game.mask[:-1] for _, game in some]).astype(np.int8)
            yield pa.table(
                {
                    "episode": np.repeat([number for number, _ in some], lengths),
                    **(dict(zip(columns.mask_columns(len(cells)), mask.T, strict=True)) if has_mask else {}),
                    **dict(zip(names, (observation + starts.astype(observation.dtype)).T, strict=True)),
                    "action": cells[np.concatenate([game.action for _, game in some])],
                    "reward": np.concatenate([game.reward for _, game in some]),
                    "terminated": terminated,
                }
            )

    kind = pyarrow.csv.CSVWriter if path.suffix.lower() == ".csv" else pyarrow.parquet.ParquetWriter
    first = next(rest := tables())
    with replacing(path) as file, kind(file, first.schema) as writer:
        writer.write_table(first)
        for table in rest:
            writer.write_table(table)


def write_minari(
    path: Path, games: Iterable[PlayedGame], spaces: Spaces, env: gym.Env, has_mask: bool
) -> None:
    """`env` takes its own actions, and tells the dataset's spaces. `path` appears only once it is whole."""
    import minari
    from minari.data_collector.episode_buffer import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    from dqn.logs.minari_reader import BINS, STACK

    frame, actions, space = columns.single_frame(spaces), Actions.of(spaces), env.observation_space
    if spaces.stacked:
        assert isinstance(space, gym.spaces.Box)
        space = gym.spaces.Box(space.low[-1], space.high[-1], dtype=space.dtype)

    def episode(game: PlayedGame) -> EpisodeBuffer:
        ends = np.arange(len(game.action))[::-1] == 0
        arrays: list[Any] = [game.reward, ends & game.terminated, ends & (not game.terminated)]
        observations, infos = _decoded(game.observation, frame, space), {MASK: game.mask} if has_mask else {}
        return EpisodeBuffer(None, None, None, observations, actions.own(game.action), *arrays, infos=infos)

    # Minari finds its files only under an absolute path.
    with TemporaryDirectory(dir=path.parent.resolve(), prefix=f"{path.name}.partial") as scratch:
        (whole := Path(scratch, "new")).mkdir()
        storage = MinariStorage.new(whole / "data", space, env.action_space, jpeg_encoding=False)
        storage.update_episodes(map(episode, games))
        ours = {STACK: spaces.shape[0] if spaces.stacked else None, BINS: actions.bins}
        storage.update_metadata({"dataset_id": path.name, "minari_version": minari.__version__, **ours})
        if path.exists():
            shutil.move(path, Path(scratch, "old"))
        whole.rename(path)


def _decoded(observations: np.ndarray, frame: Spaces, space: gym.Space, path: tuple[Any, ...] = ()) -> Any:
    """The reverse of `Spaces.encode`, for the part of a batch at `path`."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _decoded(observations, frame, part, (*path, key)) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(_decoded(observations, frame, part, (*path, key)) for key, part in enumerate(space))
    if not frame.pieces:
        return observations.astype(space.dtype)
    index, piece = next((index, piece) for index, piece in enumerate(frame.pieces) if piece.path == path)
    if piece.is_picture:
        return observations[frame.key_of(piece)].astype(space.dtype)
    start = sum(earlier.size for earlier in frame.pieces[:index])
    flat = (observations[NUMBERS] if frame.parts else observations)[:, start : start + piece.size]
    return (flat + (piece.start or 0)).reshape(-1, *piece.shape).astype(space.dtype)
