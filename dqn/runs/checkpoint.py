"""The checkpoint: everything that a run needs to continue exactly."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from dqn.experience import State
from dqn.runs.archive import read_archive, write_archive
from dqn.runs.folder import Run
from dqn.runs.migrations import upgrade_checkpoint


def save_checkpoint(run: Run, state: State, shares: Collection[Path] = ()) -> None:
    """Replacing the state file is the one step that commits. Only then do the old blocks go.

    `shares` are the files in which the other ranks have saved this step.
    """
    run.checkpoint_folder().mkdir(exist_ok=True)
    run.clear_checkpoint(keep={*write_archive(run.checkpoint_file, state), *shares})


def load_checkpoint(run: Run) -> State | None:
    if not run.checkpoint_file.exists():
        return None
    return read_archive(run.checkpoint_file, partial(_upgraded, run))


def save_share(run: Run, rank: int, steps: int, state: State) -> set[Path]:
    """Its name has the step, so the share of the last checkpoint stays until the next is committed."""
    run.checkpoint_folder().mkdir(exist_ok=True)
    return write_archive(_share_file(run, rank, steps), state, f"rank{rank}-")


def load_share(run: Run, rank: int, steps: int) -> State:
    return read_archive(_share_file(run, rank, steps), partial(_upgraded, run), f"rank{rank}-")


def _share_file(run: Run, rank: int, steps: int) -> Path:
    return run.checkpoint_file.with_name(f"rank{rank}-{steps}.safetensors")


def _upgraded(run: Run, state: State, version: int) -> State:
    return upgrade_checkpoint(state, version, run.model_file)
