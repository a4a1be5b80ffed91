"""Reads a folder of runs, and sorts them by task, by agent and by the terms under which they compare."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dqn.errors import UserError
from dqn.runs.folder import Run, find_runs
from dqn.tree import FREE_KEYS, flatten

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

CURVE_POINTS = 60
NOT_THE_AGENT = (*FREE_KEYS, "seed", "env", "protocol")


class Terms(NamedTuple):
    """Scores are pooled only where these are equal."""

    protocol: str  # empty outside Atari
    steps: int
    minutes: float

    @property
    def budget(self) -> str:
        return f"{self.steps:,} steps" + (f" or {self.minutes:g} minutes" if self.minutes < math.inf else "")

    def __str__(self) -> str:
        return f"{f'Atari, {self.protocol}' if self.protocol else 'Control'}, {self.budget}"


class Problem(NamedTuple):
    run: str
    state: str
    detail: str


@dataclass
class Trial:
    """One run."""

    name: str
    env: str
    terms: Terms
    seed: int
    score: float | None  # of the final evaluation
    frames: int
    seconds: float
    curve: np.ndarray  # rows of frames, seconds and the mean training score around then
    settings: dict[str, Any]
    task_settings: dict[str, Any]
    agent: str  # these two gain the settings that tell them apart
    task: str
    is_finished: bool


@dataclass
class Study:
    trials: list[Trial]
    problems: list[Problem]


def group_by(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def read_study(folder: Path) -> Study:
    if not (runs := find_runs(folder)):
        raise UserError(f"There are no runs under {folder}.")
    trials, problems = [], []
    for run in runs:
        name = run.name_under(folder)
        try:
            summary = run.summary
            if summary["status"] != "finished":
                progress = f"at step {summary['steps']:,} of {summary['budget_steps']:,}"
                problems.append(
                    Problem(name, summary["status"], f"{progress}. {summary.get('error') or ''}".strip())
                )
            trials.append(_read_trial(run, name, summary))
        except (UserError, OSError, ValueError, KeyError, TypeError) as error:
            if not problems or problems[-1].run != name:
                problems.append(Problem(name, "unreadable", str(error).splitlines()[0]))
    _add_differences(trials)

    kept = []
    for twins in group_by(trials, lambda trial: (trial.terms, trial.agent, trial.task, trial.seed)).values():
        finished = [trial for trial in twins if trial.is_finished]
        kept += finished[-1:]
        problems += [
            Problem(twin.name, "repeat", f"counted once, as {finished[-1].name}") for twin in finished[:-1]
        ]
    problems += [
        Problem(trial.name, "not evaluated", "only in the curves") for trial in kept if trial.score is None
    ]
    kept.sort(key=lambda trial: (trial.terms, trial.task, trial.agent, trial.seed))
    return Study(kept, problems + _missing(trials))


def _read_trial(run: Run, name: str, summary: dict[str, Any]) -> Trial:
    config, is_finished = flatten(run.config), summary["status"] == "finished"
    protocol = summary["protocol"] or ""
    if protocol == "custom":
        protocol = ", ".join(f"{key}={value}" for key, value in config.items() if key.startswith("protocol."))
    return Trial(
        name=name,
        env=summary["env"],
        terms=Terms(protocol, summary["budget_steps"], summary["budget_minutes"] or math.inf),
        seed=summary["seed"],
        score=(summary["eval"] or {}).get("mean"),
        frames=summary.get("frames", 0),
        seconds=summary.get("seconds", 0),
        curve=_read_curve(run, summary) if is_finished else np.zeros((0, 3)),
        settings={
            key: value
            for key, value in config.items()
            if key.split(".")[0] not in NOT_THE_AGENT or key == "eval.epsilon"
        },
        task_settings={key: value for key, value in config.items() if key.startswith("env.kwargs.")},
        agent=summary["agent"],
        task=summary["env"],
        is_finished=is_finished,
    )


def _read_curve(run: Run, summary: dict[str, Any]) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # about a run in which no game ended
        games = np.loadtxt(
            run.episodes_file, delimiter=",", skiprows=1, usecols=(0, 1, 2), ndmin=2, encoding="utf-8-sig"
        )
    bins = ((games[:, 0] - 1) * CURVE_POINTS // summary["steps"]).astype(int)
    counts = np.bincount(bins)
    means = np.column_stack(
        [np.bincount(bins, column)[counts > 0] / counts[counts > 0] for column in games.T]
    )
    return means * [summary["frames"] / summary["steps"], 1, 1]


def _add_differences(trials: list[Trial]) -> None:
    # Atari games share their defaults. Any other environment may bring its own, so it is looked at alone.
    families = group_by(trials, lambda trial: (trial.agent, "" if trial.terms.protocol else trial.env))
    for family in families.values():
        for trial, label in zip(family, _differences([trial.settings for trial in family]), strict=True):
            trial.agent += label
    for family in group_by(trials, lambda trial: trial.env).values():
        for trial, label in zip(family, _differences([trial.task_settings for trial in family]), strict=True):
            trial.task += label


def _differences(configs: list[dict[str, Any]]) -> list[str]:
    """For each config, the keys in which they differ, less those that follow from a part's `kind`."""

    def variants(keys: list[str]) -> int:
        return len({str([config.get(key) for key in keys]) for config in configs})

    # A key that only some have belongs to a part of another kind, or is newer than some of the runs.
    everywhere = set.intersection(*map(set, configs))
    differing = [key for key in sorted(set().union(*configs)) if variants([key]) > 1]
    kinds = [key for key in differing if key.endswith((".kind", "._target_"))]
    parts = tuple(key.rpartition(".")[0] + "." for key in kinds)
    shown = kinds + [key for key in differing if key in everywhere and not key.startswith(parts)]
    for key in differing:
        if variants([*shown, key]) > variants(shown):
            shown.append(key)
    return [
        "".join(f" {key.removeprefix('env.kwargs.')}={config[key]}" for key in shown if key in config)
        for config in configs
    ]


def _missing(trials: list[Trial]) -> list[Problem]:
    """The gaps in each grid of agents, tasks and seeds."""
    problems = []
    for terms, cohort in group_by(trials, lambda trial: trial.terms).items():
        present = {(trial.agent, trial.task, trial.seed) for trial in cohort}
        gaps = [
            cell
            for cell in product(*(sorted(set(axis)) for axis in zip(*present, strict=True)))
            if cell not in present
        ]
        for (agent, task), cells in group_by(gaps, lambda cell: cell[:2]).items():
            seeds = ", ".join(str(cell[2]) for cell in cells)
            problems.append(Problem(f"{agent} on {task}", "missing", f"seed {seeds} ({terms})"))
    return problems
