"""Puts the agent and the environments back as a checkpoint holds them, and tells where that is not exact."""

import torch

from dqn.agents.agent import Agent
from dqn.envs.environments import Environments
from dqn.errors import UserError
from dqn.experience import State
from dqn.logs.logged_play import LoggedPlay
from dqn.runs.folder import Run
from dqn.training.plan import Plan


def play_state(envs: Environments | LoggedPlay, agent: Agent) -> State:
    """The part of a checkpoint that each rank has its own of."""
    return {"agent": agent.state_dict(), "envs": envs.state_dict(), "torch_rng": torch.get_rng_state()}


def restore_play(saved: State, envs: Environments | LoggedPlay, agent: Agent) -> bool:
    """Returns whether the games of all ranks go on where they were."""
    if isinstance(envs, LoggedPlay):
        envs.check_unchanged(saved["envs"])
    agent.load_state_dict(saved["agent"])
    if not (
        is_exact := all(agent.ranks.exchange(isinstance(envs, LoggedPlay) or envs.restore(saved["envs"])))
    ):
        agent.cut()
    torch.set_rng_state(saved["torch_rng"])  # for users' own layers, such as dropout
    return is_exact


def restore(saved: State, run: Run, plan: Plan, envs: Environments | LoggedPlay, agent: Agent) -> list[str]:
    """Returns a sentence for each way in which the run will now differ from one that never stopped."""
    _refuse_a_passed_budget(saved, run, plan, saved["agent"]["steps"])
    causes = []
    if not restore_play(saved, envs, agent):
        causes.append("The environment could not be restored exactly, so new games started.")
    changes = [
        f"{key} {before} became {plan.platform.get(key)}"
        for key, before in saved["platform"].items()
        if before != plan.platform.get(key)
    ]
    if changes:
        causes.append(f"Numbers may round differently, since {', '.join(changes)}.")
    if plan.stop_reason or agent.steps >= plan.steps:
        return []  # Nothing more is learned.
    return [f"The resume at step {agent.steps:,} was not exact. {cause}" for cause in causes]


def _refuse_a_passed_budget(saved: State, run: Run, plan: Plan, steps: int) -> None:
    """It would finish at once, and pass for a run of that budget."""
    minutes, before = sum(saved["clock"].values()) / 60, saved["config"]
    if steps >= plan.steps + plan.num_envs:
        passed, present = f"steps={plan.steps}", f"steps={steps}"
    elif plan.minutes and plan.minutes < minutes and plan.minutes != before["minutes"]:
        passed, present = f"minutes={plan.minutes:g}", f"steps={steps}"
    else:
        return
    raise UserError(
        f"{run.path} has already passed {passed}: it is at step {steps:,}, after {minutes:.3g} minutes.\n"
        f"Continue it with:\n  {plan.resume_command}\nOr finish it where it is by adding {present} to that."
    )
