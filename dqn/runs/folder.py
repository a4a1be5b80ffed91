"""A run folder: its files, and its status."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from dqn.errors import UserError
from dqn.runs import lock, text_files
from dqn.runs.episodes_table import read_episodes
from dqn.runs.files import FORMAT, PARTIAL, appending, write_atomically

if TYPE_CHECKING:
    from dqn.runs.history import Series

SUMMARY, LOCK, CHECKPOINT = "summary.json", ".lock", "checkpoint"
ESTIMATED = " (estimate)"  # follows the name of a task whose score comes from logs alone
OWN_CHECKPOINT_FILE = re.compile(
    r"((state|rank\d+-\d+)\.safetensors|(rank\d+-)?[0-9a-f]{64}\.block)(\.partial)?"
)


@dataclass(frozen=True)
class Run:
    """The run in the folder `path`. Each use reads its files anew, so it also follows a run in progress."""

    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def model_file(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def best_file(self) -> Path:
        return self.path / "best.safetensors"

    @property
    def episodes_file(self) -> Path:
        return self.path / "episodes.csv"

    @property
    def log_file(self) -> Path:
        return self.path / "train.log"

    @property
    def checkpoint_file(self) -> Path:
        return self.path / CHECKPOINT / "state.safetensors"

    @property
    def exists(self) -> bool:
        return (self.path / SUMMARY).is_file()

    @property
    def config(self) -> dict[str, Any]:
        return text_files.read_config(self.config_file)

    @property
    def summary(self) -> dict[str, Any]:
        """The saved summary. A run that claims to be running, but that no process holds, was killed."""
        summary = self.read_summary()
        if summary["status"] == "running" and not lock.is_held(self.path / LOCK):
            summary = self.read_summary()  # it may have just finished
            if summary["status"] == "running":
                summary.update(status="interrupted", seconds_left=None, error="The process was killed.")
        return summary

    def episodes(self) -> dict[str, np.ndarray]:
        """The columns of `episodes.csv` by name, with a value for each finished training game."""
        return read_episodes(self.episodes_file)

    def history(self) -> dict[str, "Series"]:
        """Each TensorBoard scalar by its tag, as a pair of arrays: `steps` and `values`."""
        from dqn.runs.history import read_history  # here, since TensorBoard is slow to load

        return read_history(self.path)

    def name_under(self, folder: Path) -> str:
        return self.path.resolve().name if self.path == folder else str(self.path.relative_to(folder))

    def read_summary(self) -> dict[str, Any]:
        if not self.exists:
            raise UserError(f"{self.path} is not a run folder: it has no {SUMMARY}.")
        return text_files.read_summary(self.path / SUMMARY)

    def write_summary(self, summary: dict[str, Any]) -> None:
        finite = json.loads(json.dumps(summary), parse_constant=lambda _: None)  # JSON has no NaN
        data = json.dumps({"format": FORMAT, **finite}, indent=2).encode()
        try:
            write_atomically(self.path / SUMMARY, data)
        except PermissionError:  # On Windows, a file that a reader holds can be written but not replaced.
            with appending(self.path / SUMMARY) as file:
                file.truncate(0)
                file.write(data)

    def write_config(self, config: dict[str, Any]) -> None:
        text = yaml.safe_dump({"format": FORMAT, **config}, sort_keys=False, allow_unicode=True)
        write_atomically(self.config_file, text.encode())

    def checkpoint_folder(self) -> Path:
        """The folder to save into, which must lie inside the run."""
        folder = self.checkpoint_file.parent
        if folder.resolve() != self.path.resolve() / CHECKPOINT:
            raise UserError(
                f"{folder} is a link, and nothing is written or deleted outside a run. Put the folder itself "
                "in its place. To keep a run on another disk, move the whole run there."
            )
        return folder

    def clear_checkpoint(self, keep: Collection[Path]) -> int:
        """Deletes the checkpoint's files, apart from `keep` and from any that we did not write."""
        freed = 0
        # The state goes first, so that it never outlives its blocks.
        for file in sorted(self.checkpoint_folder().iterdir(), key=lambda file: file != self.checkpoint_file):
            if OWN_CHECKPOINT_FILE.fullmatch(file.name) and file not in keep:
                freed += file.lstat().st_size
                file.unlink()
        return freed

    def drop_checkpoint(self) -> int:
        """Deletes what only resuming needs. Returns the bytes freed."""
        if not self.checkpoint_folder().is_dir():
            return 0
        freed = self.clear_checkpoint(keep=())
        with suppress(OSError):  # It stays if the user keeps files there.
            self.checkpoint_folder().rmdir()
        return freed

    def check_claimable(self) -> None:
        """Refuse a place that holds anything but a run."""
        if self.path.exists() and not self.exists:
            if not self.path.is_dir():
                raise UserError(f"run_dir: {self.path} is a file. Name a new or empty folder.")
            if others := sorted({file.name for file in self.path.iterdir()} - {LOCK, SUMMARY + PARTIAL}):
                raise UserError(
                    f"run_dir: {self.path} holds {others[0]} but no {SUMMARY}, so it is not a run. "
                    "Name a new or empty folder."
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Within it, this process is the folder's only writer."""
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with lock.holding(self.path / LOCK):
                yield
        except lock.NoLocksError:
            if is_new:
                (self.path / LOCK).unlink()
                self.path.rmdir()
            raise


def find_runs(folder: str | os.PathLike[str]) -> list[Run]:
    if not Path(folder).is_dir():
        raise UserError(f"{os.fspath(folder)} is not a folder.")
    found = []
    for parent, children, files in os.walk(folder):
        if SUMMARY in files:
            found.append(Path(parent))
            children[:] = set(children) - {CHECKPOINT}  # hundreds of files, and never a run
    return [Run(path) for path in sorted(found)]
