"""Tells the trainer what a config asks for: its budget, cadences, measurements and pictures."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import cv2
import gymnasium as gym
import numpy as np
import torch

from dqn.agents.agent import Agent, Model
from dqn.agents.classic.rules import optimal_values
from dqn.api import provenance
from dqn.building.builder import MachineShare
from dqn.config.experiment import Experiment
from dqn.config.overrides import from_keywords
from dqn.envs.environments import Environments
from dqn.evaluation.estimate import estimate
from dqn.evaluation.scoring import Scoring, score
from dqn.logs.logged_play import LoggedPlay
from dqn.models import model_file
from dqn.models.policy import Policy
from dqn.networks.q_network import QNetwork
from dqn.runs.files import write_atomically
from dqn.runs.folder import ESTIMATED, Run
from dqn.runtime.device import choose_precision
from dqn.runtime.programs import command_line, program
from dqn.training.diagnostics import Diagnostics
from dqn.training.plan import Plan, Result, StopReason
from dqn.training.progress import Callback
from dqn.user_code import named_code

UPDATES_PER_EVALUATION = 5_000  # from logs, where no games of training foretell what one costs


@dataclass(frozen=True)
class Call:
    """What a caller gives besides the config."""

    words: Sequence[str] = ()  # after `dqn train`, in the command that would make the same call
    callbacks: Sequence[Callback] = ()
    make_env: Callable[..., gym.Env] | None = None  # in place of the config's, for this call
    overrules_callback: bool = False  # whether a run that a callback ended is to go on
    user_keys: frozenset[str] | None = None  # those that the user decided; None when resuming


def make_plan(
    experiment: Experiment,
    run: Run,
    envs: Environments | LoggedPlay,
    agent: Agent,
    share: MachineShare,
    chosen: dict[str, Any],
    call: Call,
    stop_reason: StopReason | None,
    notes: Sequence[str],
) -> Plan:
    """`chosen` holds the keys that the user set."""
    config, device, threads = experiment.as_dict(), share.device(experiment), share.threads(experiment)
    scoring = Scoring(**eval_settings(experiment), seed=experiment.seed, info=experiment.log.info)

    def evaluate(model: Model, steps: int, fresh: bool, should_stop: Callable[[], bool]) -> Result | None:
        if isinstance(envs, LoggedPlay) and envs.held_out:
            return estimate(cast(QNetwork, model), envs.held_out, gamma, steps)
        settings = scoring.model_copy(update={"fresh": fresh})
        with torch.random.fork_rng(devices=[]):  # in case a user's environment draws from it
            return score(experiment, envs.spaces, model.values(), steps, settings, threads, should_stop)

    precision = choose_precision(experiment.precision, device) if experiment.is_neural else None
    machine = {
        "device": str(device),
        "processor": provenance.processor(device),
        "precision": precision and str(precision).removeprefix("torch."),
    }
    versions = provenance.versions()
    facts = {
        "env": experiment.env_name + ("" if experiment.has_env else ESTIMATED),
        "logs": envs.facts if isinstance(envs, LoggedPlay) else None,
        "agent": config["agent"]["name"],
        "protocol": experiment.protocol and experiment.protocol.name,
        "seed": experiment.seed,
        "budget_steps": experiment.steps,
        "budget_minutes": experiment.minutes,
        **_origin(run, chosen, call),
        **machine,
        "threads": threads,
        "versions": versions,
    }
    gamma, period = config["agent"]["gamma"], experiment.eval.every_steps
    period = "auto" if isinstance(period, int) and period > experiment.steps else period
    if experiment.data and period == "auto":
        period = math.ceil(UPDATES_PER_EVALUATION * config["agent"]["update_every_steps"])
    shared = f"That is rank 0 of {experiment.ranks}. Each of the others does the same."
    return Plan(
        steps=experiment.steps,
        num_envs=experiment.num_envs,
        minutes=experiment.minutes,
        stop_at_score=experiment.stop_at_score,
        stop_reason=stop_reason,
        callbacks=call.callbacks,
        log_every_steps=experiment.log.every_steps,
        info_keys=experiment.log.info,
        notes=[*envs.describe(), *[shared] * (experiment.ranks > 1), *notes],
        verbose=experiment.verbose,
        save_every_seconds=experiment.checkpoint.every_seconds,
        diagnostics=Diagnostics(
            agent, gamma, envs.spaces.num_actions, _error_against_optimum(envs, agent, gamma)
        ),
        pictures=_pictures(experiment, run, envs, agent),
        eval_every_steps=period,
        eval_settings=eval_settings(experiment),
        evaluate=evaluate,
        load_policy=partial(
            Policy, device=device, trust_code=True, env=call.make_env
        ),  # The run has imported that code already.
        frames_per_step=experiment.wrappers.frame_skip,
        facts=facts,
        platform=machine
        | {"device": device.type, "accelerate": experiment.accelerate, "fast": experiment.fast}
        | versions,
        hyperparameters={key: facts[key] for key in ("env", "agent", "seed")} | chosen,
        config=config,
        model_description=model_file.describe(experiment, envs.spaces),
        resume_command=command_for("resume", run, experiment),
    )


def eval_settings(experiment: Experiment) -> dict[str, Any]:
    """The keys that decide an evaluation's score."""
    return experiment.eval.model_dump(include={"episodes", "epsilon", "max_steps"})


def command_for(action: str, run: Run, experiment: Experiment) -> str:
    trust = ["--trust-code"] if named_code(experiment.as_dict()) else []
    return f"{program('dqn', 'dqn')} {command_line(action, str(run.path), *trust)}"


def _origin(run: Run, chosen: dict[str, Any], call: Call) -> dict[str, Any]:
    """How the run was first started, which a resume leaves as it is."""
    if run.exists:
        summary = run.read_summary()
        return {key: summary.get(key) for key in ("typed", "user_keys", "command", "commit")}
    keys = {key: value for key, value in chosen.items() if key != "config"}
    primary = [f"--config-name={chosen['config']}"] if "config" in chosen else []
    command = command_line("dqn", "train", *(call.words or [*primary, *from_keywords(keys)]))
    return {
        "typed": chosen,
        "user_keys": sorted(call.user_keys or ()),
        "command": command,
        "commit": provenance.git_commit(Path.cwd()),
    }


def _all_states(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.float32)[:, None]


def _error_against_optimum(
    envs: Environments | LoggedPlay, agent: Agent, gamma: float
) -> Callable[[], dict[str, float]]:
    dynamics = envs.dynamics() if isinstance(envs, Environments) else None
    if dynamics is None or (optimal := optimal_values(dynamics, gamma)) is None:
        return dict
    reached = dynamics.reachable()

    def measure() -> dict[str, float]:
        error = np.abs(agent.model.values()(_all_states(len(optimal))) - optimal)[reached]
        return {"optimum/max_error": error.max(), "optimum/mean_error": error.mean()}

    return measure


def _pictures(
    experiment: Experiment, run: Run, envs: Environments | LoggedPlay, agent: Agent
) -> Sequence[tuple[str, Callable[[], bytes | None]]]:
    def values() -> bytes | None:
        if isinstance(envs, LoggedPlay):
            return None
        dynamics = envs.dynamics()
        picture = dynamics and envs.draw_values(agent.model.values()(_all_states(dynamics.shape[0])))
        if picture is None:
            return None
        png = cv2.imencode(".png", picture[:, :, ::-1])[1].tobytes()
        write_atomically(run.path / "values.png", png)
        return png

    def game() -> bytes | None:
        if not (experiment.has_env and experiment.eval.episodes and experiment.log.clip_steps):
            return None
        from dqn.evaluation.film import Film, clip  # here, since FFmpeg is slow to load

        settings = Scoring(**eval_settings(experiment), seed=experiment.seed)
        return clip(Film(experiment, envs.spaces, agent.model.values(), settings), experiment.log.clip_steps)

    return [("values", values), ("game", game)]
