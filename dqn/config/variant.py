"""A saved agent's task with some keys changed, to try the agent on."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser

from dqn.config.environment import GymEnv, Task
from dqn.config.overrides import tidy
from dqn.config.sources import CONF, group_options
from dqn.config.validation import validate
from dqn.errors import UserError


def parse(overrides: Sequence[str]) -> dict[str, Any]:
    """The value of each override, by its key."""
    tidied = tidy(overrides, {"protocol": group_options(None)["protocol"]})
    return {
        override.key_or_group: override.value()
        for override in OverridesParser.create().parse_overrides(tidied)
    }


def vary(saved: dict[str, Any], untrusted_file: Path | None, changes: dict[str, Any]) -> Task:
    """`saved` holds the sections of a task, and `changes` new values for keys of `env` and `protocol`."""
    config = deepcopy(saved)
    for key, value in sorted(changes.items()):
        *sections, leaf = key.split(".")
        if key == "protocol" and value:
            value = yaml.safe_load((CONF / "protocol" / f"{value}.yaml").read_bytes())
        elif sections[:1] not in (["env"], ["protocol"]):
            raise UserError(
                f"{key} cannot be changed for a trained agent. These can: env.id, env.game, env.data, "
                "env.kwargs.*, protocol, protocol.*, eval.episodes, eval.epsilon, eval.max_steps and "
                "log.info."
            )
        node = config
        for section in sections:
            if not isinstance(node.get(section), dict):
                node[section] = {}
            node = node[section]
        node[leaf] = value
    task = validate(Task, config, untrusted_file)
    if "env.id" in changes:  # The user has just named it, so it needs no further trust.
        return task.model_copy(update={"env": validate(GymEnv, config["env"])})
    return task
