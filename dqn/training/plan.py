"""What the trainer is told about a run. It knows nothing else of the config."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dqn.agents.agent import Model
from dqn.training.diagnostics import Diagnostics
from dqn.training.progress import Callback

if TYPE_CHECKING:
    from dqn.models.policy import Policy

StopReason = Literal["steps", "minutes", "score", "callback"]
Result = dict[str, Any]  # of an evaluation, as the summary shows it


@dataclass(frozen=True)
class Plan:
    """A run's budget and cadences, and what its files say about it."""

    steps: int
    num_envs: int  # of all ranks, so the steps that one pass of the loop takes
    minutes: float | None
    stop_at_score: float | None
    stop_reason: StopReason | None  # It is set if the run has ended already, and is only to be evaluated.
    callbacks: Sequence[Callback]

    log_every_steps: int
    info_keys: Sequence[str]  # as the user asked for them
    notes: Sequence[str]  # what to tell the user at the start
    verbose: bool
    save_every_seconds: float
    diagnostics: Diagnostics
    pictures: Sequence[tuple[str, Callable[[], bytes | None]]]  # by tag, drawn when the run ends

    eval_every_steps: int | Literal["auto"] | None
    eval_settings: dict[str, Any]  # Scores compare only under the same `episodes`, `epsilon` and `max_steps`.
    # It takes a model, its steps, whether to play fresh games, and what says to give up. Then it gives None.
    evaluate: Callable[[Model, int, bool, Callable[[], bool]], Result | None]
    load_policy: Callable[[Path], "Policy"]

    frames_per_step: int
    facts: dict[str, Any]  # for the summary
    platform: dict[str, Any]  # what must stay the same for a resume to be exact
    hyperparameters: dict[str, Any]  # for TensorBoard's table
    config: dict[str, Any]  # for the checkpoint, so that no other run can continue from it
    model_description: dict[str, Any]  # for the model files
    resume_command: str
