"""Builds a run from its config, claims its folder, and hands it to the trainer."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from dqn.agents.agent import Agent
from dqn.api.memory import check_memory
from dqn.api.plan import make_plan
from dqn.config.experiment import Experiment
from dqn.config.validation import validate
from dqn.envs.environments import Environments
from dqn.errors import UserError
from dqn.runs.checkpoint import load_checkpoint
from dqn.runs.files import damaged
from dqn.runs.folder import Run
from dqn.runtime.device import choose_device, repeatable
from dqn.runtime.limits import available_cores
from dqn.runtime.threads import cpu_threads
from dqn.training.trainer import Trainer

SMALL_UPDATE_BYTES = 8_000_000  # below this, two lanes would only wait for Python's lock


@dataclass(frozen=True)
class Share:
    """A job's part of the machine: it has place `index` among `jobs` that run at once."""

    index: int = 0
    jobs: int = 1
    memory_bytes: float = math.inf

    def threads(self, experiment: Experiment) -> int:
        return experiment.threads or max(available_cores() // self.jobs, 1)

    def device(self, experiment: Experiment) -> torch.device:
        device = choose_device(
            experiment.device if experiment.is_neural or experiment.device != "auto" else "cpu"
        )
        if device.type == "cuda" and device.index is None:
            return torch.device("cuda", self.index % torch.cuda.device_count())
        return device


@contextmanager
def built(experiment: Experiment, share: Share) -> Iterator[tuple[Environments, Agent]]:
    """The environments and the agent of a config, with the threads set up for them."""
    device, threads = share.device(experiment), share.threads(experiment)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        with cpu_threads(1, device):
            is_small = check_memory(experiment, device, share.memory_bytes) < SMALL_UPDATE_BYTES
        one_lane = is_small or experiment.accelerate != "none"  # PyTorch's compiler wants a single thread
        stack.enter_context(cpu_threads(1 if one_lane else threads, device))
        stack.enter_context(repeatable(device))
        env_rng, agent_rng = np.random.default_rng(experiment.seed).spawn(2)
        envs = stack.enter_context(closing(experiment.make_envs(experiment.num_envs, env_rng, threads)))
        yield envs, experiment.make_agent(envs.spaces, device, agent_rng)


def launch(experiment: Experiment, run: Run, share: Share, chosen: dict[str, Any]) -> Run:
    """Train in `run` to the end of the budget, continuing whatever the folder already holds of this run."""
    device, threads = share.device(experiment), share.threads(experiment)
    run.check_claimable()
    with ExitStack() as stack:
        # A new folder is made only once everything is built, so that a mistake leaves nothing behind.
        was_there = run.exists
        if was_there:
            stack.enter_context(run.locked())
            if not has_work_left(experiment, run):
                print(f"Already finished: {run.path}")
                return run
        envs, agent = stack.enter_context(built(experiment, share))
        plan = make_plan(experiment, run, agent, envs.spaces, device, threads, chosen)
        if not was_there:
            stack.enter_context(run.locked())
            if run.exists:
                raise UserError(f"{run.path} was just taken by another process. Use another folder.")
            run.write_summary(plan.facts | {"status": "running", "steps": 0, "eval": None})

        if saved := load_checkpoint(run):
            _check_same_run(run, validate(Experiment, saved["config"]), experiment, "its checkpoint")
        run.write_config(experiment.as_dict())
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


def has_work_left(experiment: Experiment, run: Run) -> bool:
    summary = run.read_summary()
    if not run.config_file.exists() and not run.model_file.exists():
        return True  # it was killed while starting
    _check_same_run(run, saved_experiment(run, run.config), experiment, "the run there")
    if summary["status"] == "finished":
        if experiment.steps <= summary["steps"]:
            return False
        minutes = summary["budget_minutes"]
        if summary["steps"] < summary["budget_steps"] and (experiment.minutes or math.inf) <= minutes:
            if experiment.steps > summary["budget_steps"]:
                raise UserError(
                    f"minutes={minutes:g} is used up in {run.path}. Raise it, or use minutes=null."
                )
            return False
    if run.model_file.exists() and not run.checkpoint_file.exists():
        raise UserError(
            f"{run.checkpoint_file} was removed, so the run cannot continue. Its model still loads."
        )
    return True


def _check_same_run(run: Run, stored: Experiment, experiment: Experiment, holder: str) -> None:
    ours, theirs = experiment.identity(), stored.identity()
    if differing := sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)):
        lines = [f"  {key}: {theirs.get(key)} in {holder}, {ours.get(key)} now" for key in differing[:6]]
        if differing[6:]:
            lines.append(f"  and {', '.join(differing[6:])}")
        raise UserError(
            "\n".join([f"{run.path} holds another run:", *lines, "Use the same settings, or another folder."])
        )
