"""What a model file says besides its weights. It never names code: a user's own parts are left out."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dqn.config.experiment import Experiment
from dqn.errors import UserError
from dqn.runs.folder import Run
from dqn.spaces import Spaces
from dqn.user_code import named_code

TASK, NETWORK, CLASSIC = ("env", "protocol", "wrappers"), ("network", "head"), ("agent",)


def describe(experiment: Experiment, spaces: Spaces) -> dict[str, Any]:
    config = experiment.as_dict()
    description = {
        "spaces": spaces_as_json(spaces),
        "seed": experiment.seed,
        "gamma": config["agent"]["gamma"],
        "eval": config["eval"] | {"info": experiment.log.info},
    }
    for part in ("task", "model"):
        sections = _select(config, part)
        description[part] = None if named_code(sections) else sections
    if not experiment.is_neural:
        description["env_name"] = experiment.env_name.rpartition(":")[2]  # it chooses features=auto
    return description


def spaces_as_json(spaces: Spaces) -> dict[str, Any]:
    return json.loads(json.dumps(asdict(spaces)))


def _select(config: dict[str, Any], part: str) -> dict[str, Any]:
    keys = TASK if part == "task" else NETWORK if config.get("network") else CLASSIC
    return {key: config.get(key) for key in keys}


def sections(
    path: Path, description: dict[str, Any], part: str, trust_code: bool
) -> tuple[dict[str, Any], Path | None]:
    """The config of the task or the model, and the file that it came from if that is not to be trusted.

    A part that needs code is read from the run's config, which people can inspect before they trust it.
    """
    if description[part] is not None:
        return description[part], path
    run = Run(path.parent)
    if not run.config_file.exists():
        raise UserError(f"{path} was trained with your own code. Keep it beside its run's config.yaml.")
    return _select(run.config, part), None if trust_code else run.config_file
