"""Finds a saved agent, and works out what it is to play and how."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, cast

import gymnasium as gym
from pydantic import Field

from dqn.config import variant
from dqn.config.environment import Task
from dqn.config.experiment import Experiment
from dqn.config.overrides import from_keywords
from dqn.config.section import Count, Section
from dqn.config.validation import validate
from dqn.envs.actions import Actions
from dqn.errors import UserError
from dqn.evaluation.scoring import Scoring
from dqn.evaluation.searching import Search
from dqn.models import model_file
from dqn.models.policy import Policy
from dqn.runs.folder import Run
from dqn.runtime.device import choose_device
from dqn.spaces import folded

DEFAULT_EPISODES = 10
MAX_SIMULATIONS = 1_000_000
SCORING_KEYS = ("eval.episodes", "eval.epsilon", "eval.max_steps", "log.info")

PathLike = str | os.PathLike[str]
MakeEnv = Callable[..., gym.Env]


def model_path(run: PathLike, best: bool) -> Path:
    path = Path(run).expanduser()
    if not best:
        return Run(path).model_file if path.is_dir() else path
    if not path.is_dir():
        raise UserError(
            f"{path} is not a run folder, which is what has a best policy. Name one, or leave out best."
        )
    if not Run(path).best_file.exists():
        raise UserError(
            f"{path} has no best policy: it is kept from a run's next evaluation on. Leave out best."
        )
    return Run(path).best_file


def prepare(
    run: PathLike,
    best: bool,
    device: str,
    trust_code: bool,
    env: MakeEnv | None,
    overrides: Sequence[str],
    keys: dict[str, Any],
    given: dict[str, Any],
) -> tuple[Policy, Task, Scoring]:
    """The policy, what it is to play, and how. What is not `given` is as in its run."""
    if env is not None and not callable(env):  # `env={"kwargs": ...}` nests like any other keyword.
        keys, env = keys | {"env": env}, None
    changes = variant.parse(
        [*([overrides] if isinstance(overrides, str) else overrides), *from_keywords(keys)]
    )
    path = model_path(run, best)
    policy = Policy(path, choose_device(device), trust_code, env)
    saved = policy.description
    settings = {key: value for key, value in saved["eval"].items() if key != "every_steps"}
    settings |= {"episodes": settings["episodes"] or DEFAULT_EPISODES, "seed": saved["seed"]}
    settings |= {key.partition(".")[2]: changes.pop(key) for key in SCORING_KEYS if key in changes}
    settings |= {key: value for key, value in given.items() if value is not None}
    settings["search"] = _search(settings.get("search", 0), saved, path)
    scoring = validate(Scoring, settings | {"fresh": "chosen_by" in saved})
    if not scoring.episodes:
        raise UserError("episodes=0: should be at least 1.")
    task = variant.vary(*model_file.sections(path, saved, "task", trust_code), changes)
    task = task.with_function(env) if env else task
    if (changes or env) and task.has_env:
        _check_fit(policy, task)
    return policy, task, scoring


class _SearchOptions(Section):
    search: Annotated[Count, Field(ge=0, le=MAX_SIMULATIONS)]


def _search(simulations: Any, saved: dict[str, Any], path: Path) -> Search | None:
    if not (simulations := validate(_SearchOptions, {"search": simulations}).search):
        return None
    if saved["gamma"] is not None:
        return Search(simulations, saved["gamma"])
    if not (run := Run(path.parent)).config_file.exists():
        raise UserError(f"--search: {path} does not say its γ. Keep it beside its run's config.yaml.")
    return Search(simulations, validate(Experiment, run.config, run.config_file).agent.gamma)  # type: ignore[attr-defined]


def _check_fit(policy: Policy, task: Task) -> None:
    with closing(task.make_env(None, policy.spaces)) as env:
        assert isinstance(env.action_space, gym.spaces.Discrete)
        if env.action_space.n != policy.spaces.num_actions:
            raise UserError(
                f"env: it has {env.action_space.n} actions, but the model has {policy.spaces.num_actions}."
            )
        known, offered = Actions.of(policy.spaces), cast(Actions, env.get_wrapper_attr("actions"))
        if known.labels and [*map(folded, known.labels)] not in (
            [*map(folded, x)] for x in (offered.names(), offered.cells())
        ):
            raise UserError(
                f"env: its actions are not {', '.join(known.names())}, in that order, as the logs' are."
            )
        policy.q_values(env.reset(seed=0)[0])  # It refuses observations of another form.
