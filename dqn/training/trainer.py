"""Trains to the end of the budget. Logging, evaluation, callbacks and saving each consume its steps."""

import signal
import traceback
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import torch

from dqn.agents.agent import Agent
from dqn.envs.environments import Environments, Game
from dqn.errors import DivergedError, Interrupted, RankLostError, UserError
from dqn.experience import State, Transition
from dqn.logs.logged_play import LoggedPlay
from dqn.runs.archive import write_archive
from dqn.runs.checkpoint import save_checkpoint
from dqn.runs.folder import Run
from dqn.runtime.programs import command_line
from dqn.training.clock import Clock
from dqn.training.console import describe
from dqn.training.evaluator import Evaluator
from dqn.training.following import SAVE, STEP, order, saved_by_others
from dqn.training.loop import learn
from dqn.training.plan import Plan, StopReason
from dqn.training.progress import Progress
from dqn.training.recorder import Recorder
from dqn.training.restoring import play_state, restore
from dqn.training.signals import StopRequest

if TYPE_CHECKING:
    from dqn.models.policy import Policy

PROGRESS_EVERY_SECONDS, SUMMARY_EVERY_SECONDS = 1, 15
AUTO_EVALUATION_CHECK_STEPS = 1000


class Trainer:
    """Carries out `plan` in the folder of `run`, from the start or from the checkpoint `saved`."""

    def __init__(
        self, run: Run, plan: Plan, envs: Environments | LoggedPlay, agent: Agent, saved: State | None
    ) -> None:
        self._run, self._plan, self._envs, self._agent = run, plan, envs, agent
        self._signal = StopRequest()
        self._stop_reason = plan.stop_reason
        self._newly_inexact = restore(saved, run, plan, envs, agent) if saved else []
        self._inexact = (saved["inexact"] if saved else []) + self._newly_inexact
        self._had_finished = bool(saved and saved["stop_reason"])
        self._saved_steps = agent.steps
        self._callback_error: BaseException | None = None
        self._clock = Clock(agent.steps, **(saved["clock"] if saved else {}))
        self._evaluator = Evaluator(run, plan, agent, self._clock, self._should_stop_evaluating, saved)
        run.write_config(plan.config)  # Only now, since the lines above may refuse to continue.
        self._recorder = Recorder(run, plan, agent, self._clock, saved)
        self._console = self._recorder.console

    def run(self) -> None:
        with self._signal.listening():
            try:
                with closing(self._recorder):
                    self._introduce()
                    self._train()
                    self._finish()
            except (DivergedError, RankLostError, OSError) as error:
                raise UserError(self._record_failure(error)) from error
            except Exception as error:
                self._record_failure(error)
                raise
            if self._callback_error:
                self._callback_error.add_note(self._saved_message("a callback raised this"))
                raise self._callback_error
            if self._signal():
                number = self._signal.signal_number
                raise Interrupted(self._saved_message(signal.Signals(number).name), number)

    def steps(self) -> Iterator[tuple[Transition | None, list[Game]]]:
        """Trains until something ends the run, and yields each step with the games that it finished."""
        steps = learn(self._envs, self._agent)
        while not self._is_cut_short:
            self._stop_reason = self._stop_reason or self._used_up_budget()
            if self._stop_reason:
                return
            self._order(STEP)
            yield next(steps)

    def _train(self) -> None:
        timed = {
            self._recorder.show_progress: PROGRESS_EVERY_SECONDS,
            self._write_summary: SUMMARY_EVERY_SECONDS,
            self._save: self._plan.save_every_seconds,
        }
        due = {task: self._clock.total_seconds + period for task, period in timed.items()}
        self._catch_up()
        for transition, games in self.steps():
            self._recorder.watch(transition, games)
            metrics: dict[str, float] = {}
            if self._just_passed(self._plan.log_every_steps):
                metrics |= self._recorder.chart_training(transition)
            if self._is_evaluation_due():
                metrics |= self._evaluate(is_periodic=True)
            if metrics:
                self._call_back(metrics)
            for task, period in timed.items():
                if self._clock.total_seconds >= due[task]:
                    task()
                    due[task] = self._clock.total_seconds + period

    def _catch_up(self) -> None:
        """Before a resumed run trains on, it makes up for a stopped evaluation and secures its policy."""
        is_due, evaluator = self._is_evaluation_due(), self._evaluator
        is_wanted = is_due or self._had_finished or evaluator.is_current or evaluator.lacks_best
        if is_wanted and (metrics := self._evaluate(is_periodic=is_due)):
            self._call_back(metrics)

    def _finish(self) -> None:
        metrics = {} if self._is_cut_short else self._recorder.chart_games()
        self._save()  # before evaluating, which can take minutes
        if not self._is_cut_short:
            scores = self._evaluate(is_periodic=False)
            if not self._evaluator.is_current:
                self._evaluator.latest = None  # An older result must not pass for this step's.
            has_scored_best = not self._signal() and self._evaluator.score_best()
            if scores or has_scored_best:
                self._save()
            if metrics or scores:
                self._call_back(metrics | scores)
        if self._callback_error:
            self._record_failure(self._callback_error)
        elif self._signal():
            self._write_summary("interrupted")
        else:
            self._write_summary("finished")
            self._recorder.add_pictures()
            self._conclude()

    @property
    def _is_cut_short(self) -> bool:
        return self._signal() or self._callback_error is not None

    def _order(self, command: str) -> None:
        """Has the other ranks do the same."""
        if games := order(self._agent.ranks, command, self._signal):
            self._recorder.watch(None, games)

    def _should_stop_evaluating(self) -> bool:
        self._agent.ranks.check()
        return self._signal()

    def _used_up_budget(self) -> StopReason | None:
        if self._agent.steps >= self._plan.steps:
            return "steps"
        return (
            "minutes" if self._plan.minutes and self._clock.total_seconds >= self._plan.minutes * 60 else None
        )

    def _just_passed(self, period: int | None) -> bool:
        steps = self._agent.steps
        return period is not None and steps > 0 and steps % period < self._plan.num_envs

    def _is_evaluation_due(self) -> bool:
        period = self._plan.eval_every_steps
        if period != "auto":
            return self._just_passed(period)
        return self._just_passed(AUTO_EVALUATION_CHECK_STEPS) and self._evaluator.can_afford(
            self._recorder.game_length
        )

    def _evaluate(self, is_periodic: bool) -> dict[str, float]:
        """Makes sure that the present policy has a score, and acts on it. Returns what was newly logged."""
        evaluator, metrics = self._evaluator, {}
        if evaluator.is_on and not evaluator.is_current:
            self._recorder.flush()
            if not is_periodic:
                self._console.say("Evaluating...")
            if result := evaluator.evaluate(is_periodic):
                metrics = self._recorder.chart_evaluation(result)
        if evaluator.is_current and evaluator.latest:
            evaluator.keep_if_best()
            target = self._plan.stop_at_score
            if target is not None and evaluator.latest["mean"] >= target:
                self._stop_reason = self._stop_reason or "score"
        return metrics

    def _call_back(self, metrics: dict[str, float]) -> None:
        if not self._plan.callbacks:
            return
        progress = Progress(self._agent.steps, metrics, self._copy_policy)
        # The time that a callback takes and the random numbers that it draws are no part of training.
        with self._clock.evaluating(), torch.random.fork_rng(devices=[]):
            try:
                answers = [bool(callback(progress)) for callback in self._plan.callbacks]
            except BaseException as error:  # It is raised again once the run is saved.
                self._callback_error = error
                return
        if any(answers):
            self._stop_reason = self._stop_reason or self._used_up_budget() or "callback"

    def _copy_policy(self, steps: int) -> "Policy":
        if steps != self._agent.steps:
            raise UserError(
                f"The policy of step {steps:,} is gone. Take progress.policy inside the callback."
            )
        path = (
            self._run.path / ".policy.safetensors"
        )  # A model with the user's code must lie beside its config.
        try:
            write_archive(path, self._model())
            return self._plan.load_policy(path)
        finally:
            path.unlink(missing_ok=True)

    def _model(self) -> State:
        return self._plan.model_description | {
            "steps": self._agent.steps,
            "network": self._agent.model.state_dict(),
        }

    def _save(self) -> None:
        agent, began = self._agent, self._clock.total_seconds
        agent.check_finite()  # so that the last good checkpoint is never replaced by a bad one
        self._order(SAVE)
        self._recorder.flush()
        state = play_state(self._envs, agent) | {
            "config": self._plan.config,
            "spaces": self._plan.model_description["spaces"],
            "clock": self._clock.state_dict(),
            "platform": self._plan.platform,
            "inexact": self._inexact,
            "stop_reason": self._stop_reason,
        }
        state |= self._recorder.state_dict() | self._evaluator.state_dict()
        save_checkpoint(self._run, state, saved_by_others(agent.ranks, self._run))
        self._saved_steps = agent.steps
        write_archive(self._run.model_file, self._model())
        self._console.log(f"Saved step {agent.steps:,} in {self._clock.total_seconds - began:.2f} s")

    def _write_summary(self, status: str = "running", error: str | None = None) -> None:
        outcome = {
            "stop_reason": self._stop_reason if status == "finished" else None,
            "error": error,
            "inexact": self._inexact,
            "shortfall": self._agent.shortfall() if status == "finished" else None,
            "eval": self._evaluator.latest,
            "best": self._evaluator.quoted_best,
            "evaluations": self._evaluator.history,
        }
        self._recorder.write_summary(status, outcome)

    def _introduce(self) -> None:
        self._write_summary()
        self._recorder.flush()
        self._recorder.introduce()
        for line in self._newly_inexact:
            self._console.say(line)

    def _conclude(self) -> None:
        if best := self._evaluator.best:
            self._console.say(
                describe(
                    best,
                    "The best policy, from" if "estimate" in best else "Fresh games of the best policy, from",
                )
            )
        if shortfall := self._agent.shortfall():
            self._console.say(shortfall)
        if not self._agent.updates:
            self._console.say("Nothing was learned yet: the run ended inside warm-up. To extend it:")
            self._console.say(f"  {self._plan.resume_command} steps=N")
        cause = {"score": " on reaching stop_at_score", "callback": " at a callback's request"}
        self._console.say(
            f"Finished {self._agent.steps:,} steps in {self._clock.seconds:.0f} s"
            f"{cause.get(self._stop_reason or '', '')}: {self._run.path}"
        )

    def _saved_message(self, cause: str) -> str:
        message = f"Saved at step {self._agent.steps:,} after {cause}. Continue with:\n  "
        message += self._plan.resume_command
        self._console.log(message)
        return message

    def _record_failure(self, error: BaseException) -> str:
        """Marks the run as failed, without saving it, and returns a message for the user."""
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        with suppress(OSError):  # the disk may be full
            self._write_summary("failed", cause)
            self._console.log("".join(traceback.format_exception(error)))
        kept = f"The checkpoint from step {self._saved_steps:,} is kept." if self._saved_steps else ""
        if isinstance(error, DivergedError):
            advice = (
                "Check that the environment gives finite numbers. Then train anew with a lower rate, adding:"
            )
            start = [f"init_from={self._run.path}"] if self._saved_steps else []
            advice += f"\n  {command_line(*start, f'agent.lr={self._lower_rate()}')}"
        else:
            advice = f"When the cause is mended, continue with:\n  {self._plan.resume_command}"
        lines = [f"{self._run.path} failed at step {self._agent.steps:,}. {cause}", kept, advice]
        return "\n".join(filter(None, lines))

    def _lower_rate(self) -> str:
        rate = self._plan.config["agent"].get("lr")
        return f"{rate / 4:.2g}" if isinstance(rate, float) else "..."
