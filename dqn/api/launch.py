"""Builds a run from its config, claims its folder, and hands it to the trainer."""

import math
from contextlib import ExitStack
from typing import Any

from dqn.api.fine_tuning import start_from
from dqn.api.plan import Call, command_for, eval_settings, make_plan
from dqn.api.ranks import brief, follow_launched, is_follower, leading
from dqn.building.builder import MachineShare, built
from dqn.config.applicability import check_settings_apply
from dqn.config.experiment import Experiment
from dqn.config.validation import validate
from dqn.errors import UserError
from dqn.experience import State
from dqn.runs.checkpoint import load_checkpoint
from dqn.runs.files import damaged
from dqn.runs.folder import Run
from dqn.runtime.gpu_check import gpu_problem
from dqn.spaces import Spaces
from dqn.training.plan import StopReason
from dqn.training.trainer import Trainer
from dqn.tree import FREE_KEYS
from dqn.user_code import named_code


def launch(
    experiment: Experiment, run: Run, share: MachineShare, chosen: dict[str, Any], call: Call | None = None
) -> Run:
    """Train in `run` to the end of the budget, continuing whatever the folder already holds of this run."""
    call = call or Call()
    if experiment.stop_at_score is not None and not experiment.eval.episodes:
        raise UserError(
            "stop_at_score: it needs evaluations, but eval.episodes=0. Raise that, or leave it out."
        )
    if is_follower(experiment):
        return follow_launched(experiment, share, run)
    run.check_claimable()
    with ExitStack() as stack:
        ranks = stack.enter_context(leading(experiment, share))
        # A new folder is made only once everything is built, so that a mistake leaves nothing behind.
        was_there, saved, stop_reason = run.exists, None, None
        notes: list[str] = []
        if was_there:
            stack.enter_context(run.locked())
            experiment, notes = _with_its_own_defaults(experiment, run, chosen, call)
            if notice := _finished_notice(experiment, run, call):
                if experiment.verbose:
                    print(notice)
                return run
            if saved := _checkpoint_to_continue(run):
                before = validate(Experiment, saved["config"])
                _check_same_run(run, before, experiment, "its checkpoint")
                stop_reason = _standing(saved["stop_reason"], before, experiment, call)
        spaces = Spaces.from_json(saved["spaces"]) if saved and saved["spaces"] else None
        brief(ranks, experiment, run, saved)
        envs, agent = stack.enter_context(built(experiment, share, spaces, ranks))
        if not saved:
            check_settings_apply(experiment, call.user_keys or set(), envs.spaces)
            notes += [start_from(experiment.init_from, agent)] if experiment.init_from else []
        if experiment.is_neural and experiment.device == "auto" and (problem := gpu_problem()):
            notes.append(problem)
        ranks.exchange(None)  # All are built.
        share = share.for_rank(ranks.place)
        plan = make_plan(experiment, run, envs, agent, share, chosen, call, stop_reason, notes)
        if not was_there:
            stack.enter_context(run.locked())
            if run.exists:
                raise UserError(f"{run.path} was just taken by another process. Use another folder.")
            run.write_summary(plan.facts | {"status": "running", "steps": 0, "eval": None})
        trainer = Trainer(run, plan, envs, agent, saved)
        del saved  # it holds a second copy of the replay table
        trainer.run()
        if not experiment.checkpoint.keep_when_finished:
            run.drop_checkpoint()
    return run


def saved_experiment(run: Run, config: dict[str, Any]) -> Experiment:
    try:
        return validate(Experiment, config)
    except UserError as error:
        raise damaged(run.config_file, str(error).splitlines()[0].rstrip(".")) from None


def _with_its_own_defaults(
    experiment: Experiment, run: Run, chosen: dict[str, Any], call: Call
) -> tuple[Experiment, list[str]]:
    """A repeated command continues its run as that began, even if our defaults have changed since."""
    if call.user_keys is None or not run.config_file.exists():
        return experiment, []
    before, summary = saved_experiment(run, run.config), run.read_summary()
    differing = _differing_keys(before, experiment)
    is_users = call.user_keys.union(summary.get("user_keys") or ()).intersection(differing)
    scale = (summary.get("typed") or chosen).get("scale")
    config, stored = experiment.as_dict(), before.as_dict()
    if not differing or is_users or scale != chosen.get("scale") or named_code(stored) != named_code(config):
        return experiment, []
    free = {key: config[key] for key in FREE_KEYS if key != "steps" or key in call.user_keys}
    note = f"It keeps the defaults that it began with, which have changed since: {', '.join(differing)}."
    return validate(Experiment, stored | free), [note]


def _finished_notice(experiment: Experiment, run: Run, call: Call) -> str | None:
    """What to tell the user, if the run in the folder needs neither training nor evaluating."""
    summary = run.read_summary()
    if not (summary["steps"] or run.config_file.exists() or run.model_file.exists()):
        return None  # it was killed while starting
    before = saved_experiment(run, run.config)
    _check_same_run(run, before, experiment, "the run there")
    if summary["status"] != "finished":
        return None
    notice = f"Already finished: {run.path}"
    if summary["steps"] < experiment.steps:
        reason: Any = summary.get("stop_reason") or (
            "minutes" if summary["steps"] < before.steps else "steps"
        )
        if not _standing(reason, before, experiment, call):
            return None
        used_up, cure = {
            "minutes": (f"minutes={before.minutes or 0:g} is used up", "minutes=null"),
            "score": (f"stop_at_score={before.stop_at_score or 0:g} is reached", "stop_at_score=null"),
            "callback": ("A callback ended training", f"steps={before.steps}"),
        }[reason]
        if experiment.steps > before.steps:
            raise UserError(f"{used_up} in {run.path}. Raise it, or use {cure}.")
        notice += f"\n{used_up}. To go on: {command_for('resume', run, experiment)} {cure}"
    if experiment.eval.episodes and eval_settings(experiment) != eval_settings(before):
        if run.checkpoint_file.exists() and summary["steps"] < experiment.steps + experiment.num_envs:
            return None
        notice += f"\nTo score it under other settings, use: {command_for('evaluate', run, experiment)}"
    return notice


def _standing(
    reason: StopReason | None, before: Experiment, now: Experiment, call: Call
) -> StopReason | None:
    """The reason for which a run ended before its last step, if it still holds under the present config."""
    holds = {
        "minutes": (now.minutes or math.inf) <= (before.minutes or 0),
        "score": None not in (now.stop_at_score, before.stop_at_score)
        and (now.stop_at_score or 0) <= (before.stop_at_score or 0),
        "callback": now.steps <= before.steps and not call.overrules_callback,
    }
    return reason if holds.get(reason or "") else None


def _checkpoint_to_continue(run: Run) -> State | None:
    """None if the run ended before its first save, and so starts again."""
    run.checkpoint_folder()  # It refuses a link now, and not after minutes of training.
    was_saved = run.model_file.exists() or run.read_summary()["status"] in ("finished", "interrupted")
    if was_saved and not run.checkpoint_file.exists():
        model = " Its model still loads, and init_from starts a new run from it." * run.model_file.exists()
        raise UserError(f"{run.checkpoint_file} was removed, so the run cannot continue.{model}")
    return load_checkpoint(run)


def _differing_keys(stored: Experiment, experiment: Experiment) -> list[str]:
    ours, theirs = experiment.identity(), stored.identity()
    return sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key))


def _check_same_run(run: Run, stored: Experiment, experiment: Experiment, holder: str) -> None:
    ours, theirs = experiment.identity(), stored.identity()
    if differing := _differing_keys(stored, experiment):
        lines = [f"  {key}: {theirs.get(key)} in {holder}, {ours.get(key)} now" for key in differing[:6]]
        if differing[6:]:
            lines.append(f"  and {', '.join(differing[6:])}")
        raise UserError(
            "\n".join([f"{run.path} holds another run:", *lines, "Use the same settings, or another folder."])
        )
