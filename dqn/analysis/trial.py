"""What a report takes from one run."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from dqn.errors import UserError
from dqn.runs.episodes_table import REQUIRED, read_episodes
from dqn.runs.files import damaged
from dqn.runs.folder import ESTIMATED, SUMMARY, Run

CURVE_POINTS = 60
LARGEST = 1e100  # Beyond it, the square of a score could overflow.
EVALUATION_TAG = "eval/return"

Number = Annotated[float, Field(strict=True, gt=-LARGEST, lt=LARGEST)]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Evaluation(BaseModel):
    mean: Number | None
    steps: Count = 0
    seconds: Number | None = None
    info: dict[str, Number | None] = {}


class Summary(BaseModel):
    """The part of `summary.json` that a report reads. Checking it keeps a damaged run from the others."""

    status: str
    error: str | None = None
    env: str
    agent: str
    protocol: str | None
    seed: int
    budget_steps: Count
    budget_minutes: Number | None
    steps: Count
    frames: Count = 0
    seconds: Number = 0
    stop_reason: str | None = None
    eval: Evaluation | None
    evaluations: list[Evaluation] | None = None
    typed: dict[str, Any] | None = None


class Terms(NamedTuple):
    """The protocol and the budget. Scores are pooled only where these are equal."""

    protocol: str  # It is empty outside Atari.
    steps: int
    minutes: float = math.inf
    stop: str = ""  # What else could end the run, in words.
    is_estimate: bool = False  # The scores come from logs, and not from games.

    @property
    def budget(self) -> str:
        minutes = f"{self.minutes:g} minute{'s' * (self.minutes != 1)}" if self.minutes < math.inf else ""
        return " or ".join(filter(None, [f"{self.steps:,} steps", minutes, self.stop]))

    def __str__(self) -> str:
        if self.is_estimate:
            return f"estimates from logs, {self.budget}"
        return f"Atari, {self.protocol}, {self.budget}" if self.protocol else self.budget


class Problem(NamedTuple):
    run: str
    state: str
    detail: str


@dataclass
class Trial:
    """One run. Each of its curves has rows of frames, seconds and a value."""

    name: str
    summary: Summary
    config: dict[str, Any]
    terms: Terms
    agent: str  # The two labels gain the settings that tell them from others.
    task: str
    evaluation: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    training: dict[str, np.ndarray] = field(default_factory=dict)  # By the column of `episodes.csv`.

    @property
    def is_finished(self) -> bool:
        return self.summary.status == "finished"

    @property
    def typed(self) -> dict[str, Any]:
        """What the user typed, by dotted key or group. The keys of a whole section are dotted already."""
        parts = (v if isinstance(v, dict) else {key: v} for key, v in (self.summary.typed or {}).items())
        return {key: value for part in parts for key, value in part.items()}

    @property
    def score(self) -> float | None:
        """The mean of the final evaluation."""
        return self.summary.eval.mean if self.summary.eval else None


def read_trial(run: Run, name: str) -> tuple[Trial | None, list[Problem]]:
    """Returns the run, unless it cannot be read, and what a reader of the report should know about it."""
    problems: list[Problem] = []
    try:
        summary = _read_summary(run)
        progress = f"at step {summary.steps:,} of {summary.budget_steps:,}"
        if summary.status != "finished":
            problems.append(
                Problem(name, summary.status, f"Left out, {progress}. {summary.error or ''}".strip())
            )
        config = run.config
        trial = Trial(name, summary, config, _terms(summary, config), summary.agent, summary.env)
    except Exception as error:  # Whatever is wrong with one run, the others are still reported.
        cause = str(error).splitlines()[0] if isinstance(error, UserError) else f"{run.path}: {error!r}"
        return None, problems or [Problem(name, "unreadable", f"Left out. {cause}")]
    if not trial.is_finished:
        return trial, problems

    counted = f"It is counted only under the budget '{trial.terms.budget}'."
    if _has_passed_budget(summary, config):
        problems.append(
            Problem(name, "over budget", f"It ended {progress}, after {summary.seconds:,.0f} s. {counted}")
        )
    elif summary.stop_reason in ("score", "callback"):
        problems.append(
            Problem(name, "stopped early", f"Its {summary.stop_reason} ended it {progress}. {counted}")
        )
    try:
        trial.training = _training_curves(read_episodes(run.episodes_file), summary)
    except UserError as error:
        problems.append(Problem(name, "no training curve", f"Its final score still counts. {error}"))
    trial.evaluation = _evaluation_curve(run, trial)
    return trial, problems


def _read_summary(run: Run) -> Summary:
    try:
        return Summary.model_validate(run.summary)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(run.path / SUMMARY, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _has_passed_budget(summary: Summary, config: dict[str, Any]) -> bool:
    """A run that was extended can finish under its first, smaller budget. Any run may pass it by one step."""
    stride = config.get("num_envs")
    if summary.steps >= summary.budget_steps + (stride if isinstance(stride, int) else 1):
        return True
    return summary.seconds > 1.1 * 60 * (summary.budget_minutes or math.inf) + 10


def _terms(summary: Summary, config: dict[str, Any]) -> Terms:
    protocol, is_estimate = summary.protocol or "", summary.env.endswith(ESTIMATED)
    if protocol == "custom" and isinstance(rules := config.get("protocol"), dict):
        protocol = ", ".join(sorted(f"protocol.{key}={value}" for key, value in rules.items()))
    if summary.status == "finished" and _has_passed_budget(summary, config):
        return Terms(protocol, summary.steps, is_estimate=is_estimate)
    # The seeds that never reached a target stay with those that did. Apart, each group would be biased.
    stop = "" if (target := config.get("stop_at_score")) is None else f"a score of {target}"
    if summary.stop_reason == "callback" or (summary.stop_reason == "score" and not stop):
        stop = f"a {summary.stop_reason}"
    return Terms(protocol, summary.budget_steps, summary.budget_minutes or math.inf, stop, is_estimate)


def _training_curves(games: dict[str, np.ndarray], summary: Summary) -> dict[str, np.ndarray]:
    """Returns the means of the score and of each measure, over the games of equal stretches of the run."""
    curves, steps = {}, max(summary.steps, 1)
    is_placed = (games["step"] >= 0) & (games["step"] <= steps) & (abs(games["seconds"]) < LARGEST)
    for name in ["return", *(name for name in games if name not in REQUIRED)]:
        known = is_placed & (abs(games[name]) < LARGEST)
        stretch = ((games["step"][known] - 1).clip(min=0) * CURVE_POINTS // steps).astype(int)
        counts = np.bincount(stretch)
        sums = np.column_stack([np.bincount(stretch, games[key][known]) for key in ("step", "seconds", name)])
        if known.any():
            curves[name] = sums[counts > 0] / counts[counts > 0, None] * [summary.frames / steps, 1, 1]
    return curves


def _evaluation_curve(run: Run, trial: Trial) -> np.ndarray:
    summary = trial.summary
    listed = [point for point in summary.evaluations or [] if point.mean is not None]
    means = {point.steps: point.mean for point in listed} if len(listed) > 1 else _logged_evaluations(run)
    means = {step: mean for step, mean in means.items() if step < summary.steps}
    if trial.score is not None:
        means[summary.steps] = trial.score
    frames_per_step = summary.frames / max(summary.steps, 1)
    frames = np.array(sorted(means)) * frames_per_step
    # Where the summary does not say when an evaluation was, the training games around it do.
    timed = {0.0: 0.0} | dict(trial.training.get("return", np.zeros((0, 3)))[:, :2].tolist())
    timed |= {point.steps * frames_per_step: point.seconds for point in listed if point.seconds}
    seconds = np.interp(frames, *np.array(sorted((timed | {summary.frames: summary.seconds}).items())).T)
    return np.column_stack([frames, seconds, [means[step] for step in sorted(means)]])


def _logged_evaluations(run: Run) -> dict[int, float]:
    """Returns TensorBoard's evaluations by step. Only their records are decoded, of many thousands."""
    from dqn.runs.history import event_files, read_events  # here, since TensorBoard is slow to load

    means = {}
    for path in event_files(run.path):
        with suppress(OSError):
            for event in read_events(path, containing=EVALUATION_TAG.encode()):
                for value in event.summary.value:
                    if value.tag == EVALUATION_TAG:
                        means[event.step] = value.simple_value
    return {step: mean for step, mean in means.items() if abs(mean) < LARGEST}
