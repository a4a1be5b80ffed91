"""Tells people how a run is going: in the console, TensorBoard, `episodes.csv` and the summary."""

import math
from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np

from dqn.agents.agent import Agent
from dqn.envs.environments import Game
from dqn.experience import State, Transition
from dqn.runs.episodes import COLUMNS, Episodes
from dqn.runs.folder import Run
from dqn.runtime.programs import command_line, program
from dqn.training.clock import Clock
from dqn.training.console import Console, describe
from dqn.training.dashboard import Dashboard
from dqn.training.plan import Plan, Result

RECENT_GAMES = 10
ALWAYS_RECORDED = "is_success"  # Gymnasium's usual key of `info` for a goal that was reached


class Recorder:
    """It takes each step of training, and writes to the run's files at the moments that it is told to."""

    def __init__(self, run: Run, plan: Plan, agent: Agent, clock: Clock, saved: State | None) -> None:
        self._run, self._plan, self._agent, self._clock = run, plan, agent, clock
        games, info = (
            (saved["episodes"], saved["episode_info"]) if saved else (np.zeros((0, len(COLUMNS))), {})
        )
        self._episodes = Episodes(run.episodes_file, games, info)
        self._uncharted = [Game(*game) for game in saved["uncharted"]] if saved else []
        self._info_keys = list(dict.fromkeys([*plan.info_keys, ALWAYS_RECORDED]))
        self._unseen_keys = set(plan.info_keys)
        self.console = Console(run.log_file, plan.steps, plan.verbose)
        self._dashboard = Dashboard(run.path, agent.steps)

    @property
    def game_length(self) -> float | None:
        return self._episodes.recent("length", RECENT_GAMES)

    def introduce(self) -> None:
        plan, facts, steps = self._plan, self._plan.facts, self._agent.steps
        if not steps:
            self._dashboard.introduce(str(self._run.path), plan.config, plan.hyperparameters)
        self.console.say(
            f"{f'Resuming from step {steps:,}:' if steps else 'Training'} {facts['agent']} on "
            f"{facts['env']} ({facts['device']}, threads={facts['threads']}) in {self._run.path}"
        )
        for line in plan.notes:
            self.console.say(line)
        logs = command_line("--logdir", str(self._run.path.parent))
        self.console.say(f"Watch it with: {program('tensorboard', 'tensorboard.main')} {logs}")

    def watch(self, transition: Transition | None, games: list[Game]) -> None:
        if transition:
            self._plan.diagnostics.watch(transition)
        for game in games:
            if self._unseen_keys:
                self._say_if_keys_are_missing(game)
            info = {key: game.info[key] for key in self._info_keys if key in game.info}
            self._episodes.add(self._agent.steps, self._clock.seconds, game.score, game.length, info)
            self._uncharted.append(game._replace(info=info))

    def chart_training(self, latest: Transition | None) -> dict[str, float]:
        """Like the other charts, it returns what it logged, by tag."""
        speed = {"speed/steps_per_second": self._clock.steps_per_second(self._agent.steps)}
        health = self._plan.diagnostics.report(latest) if latest else {}
        return self._chart(self._agent.metrics() | health | speed) | self.chart_games()

    def chart_games(self) -> dict[str, float]:
        """One point for the games since the last, which on a small task can be thousands."""
        games, self._uncharted = self._uncharted, []
        if not games:
            return {}
        values = {"episode/return": fmean(game.score for game in games)}
        values["episode/length"] = fmean(game.length for game in games)
        return self._chart(
            values | {f"info/{key}": mean for key, mean in info_means(games, self._info_keys).items()}
        )

    def chart_evaluation(self, result: Result) -> dict[str, float]:
        self.console.say(describe(result))
        if "estimate" in result:
            return self._chart(
                {"eval/estimated_return": result["mean"], "eval/logged_return": result["logged_mean"]}
            )
        values = {"eval/return": result["mean"], "eval/human_normalized": result["human_normalized"]}
        return self._chart(values | {f"eval/info/{key}": mean for key, mean in result["info"].items()})

    def add_pictures(self) -> None:
        for tag, draw in self._plan.pictures:
            try:
                if picture := draw():
                    self._dashboard.add_picture(self._agent.steps, tag, picture)
            except Exception as error:  # the run is finished, and a picture is no reason to fail it
                self.console.log(f"No picture of the {tag}: {error}")

    def show_progress(self) -> None:
        steps, is_learning = self._agent.steps, self._agent.updates > 0
        score, speed = self._episodes.recent("return", RECENT_GAMES), self._clock.steps_per_second(steps)
        self.console.progress(steps, score, speed, self._seconds_left(), is_learning)
        self.flush()
        self._clock.mark(steps, is_learning)

    def write_summary(self, status: str, outcome: dict[str, Any]) -> None:
        steps = self._agent.steps
        progress = {
            "status": status,
            "steps": steps,
            "frames": steps * self._plan.frames_per_step,
            "updates": self._agent.updates,
            "seconds": self._clock.seconds,
            "evaluation_seconds": self._clock.evaluation_seconds,
            "seconds_left": self._seconds_left() if status == "running" else None,
            "recent_return": self._episodes.recent("return", RECENT_GAMES),
        }
        self._run.write_summary(self._plan.facts | progress | outcome)
        if status != "running":
            self.console.end_progress(steps, status)

    def flush(self) -> None:
        with suppress(PermissionError):  # On Windows a spreadsheet may hold the table. The games wait.
            self._episodes.flush()
        self._dashboard.flush()

    def state_dict(self) -> State:
        return self._episodes.state_dict() | {"uncharted": [list(game) for game in self._uncharted]}

    def close(self) -> None:
        try:
            self._dashboard.close()
            self._episodes.flush()
        except PermissionError as error:
            self.console.say(
                f"The latest games are only in the checkpoint, until the run is resumed: {error}"
            )
        finally:
            self.console.close()

    def _chart(self, values: dict[str, Any]) -> dict[str, float]:
        known = {tag: float(value) for tag, value in values.items() if value is not None}
        self._dashboard.add(self._agent.steps, known)
        return known

    def _say_if_keys_are_missing(self, game: Game) -> None:
        if missing := self._unseen_keys - game.info.keys():
            self.console.say(
                f"log.info: the first game's last info has no number named {', '.join(sorted(missing))}, so "
                f"that is left blank. It has {', '.join(list(game.info)[:20]) or 'no numbers'}."
            )
        self._unseen_keys = set()

    def _seconds_left(self) -> float | None:
        steps, minutes = self._agent.steps, self._plan.minutes or math.inf
        speed = self._clock.steps_per_second(steps)
        if not (speed and self._clock.is_settled):
            return None
        return max(min((self._plan.steps - steps) / speed, minutes * 60 - self._clock.total_seconds), 0)


def info_means(games: list[Game], keys: Iterable[str]) -> dict[str, float]:
    """The mean of each of these keys of `info`, and of `is_success`, over the games that have it."""
    found = {key: [game.info[key] for game in games if key in game.info] for key in (*keys, ALWAYS_RECORDED)}
    return {key: sum(values) / len(values) for key, values in found.items() if values}
