"""Refuses a setting that the user wrote and that would have no effect. Our own defaults may lie idle."""

from collections.abc import Iterable, Iterator, Set

from dqn.config.agent import Sequence
from dqn.config.experiment import Experiment
from dqn.config.schema import known_keys
from dqn.errors import UserError
from dqn.spaces import Spaces
from dqn.tree import flatten

Idle = tuple[str, str]  # a key, and why nothing would read it


def check_settings_agree(experiment: Experiment, user_keys: Set[str]) -> None:
    """Refuses those of `user_keys` that another setting switches off."""
    _refuse(_idle_by_other_keys(experiment), experiment, user_keys)


def check_settings_apply(experiment: Experiment, user_keys: Set[str], spaces: Spaces) -> None:
    """Refuses those of `user_keys` that mean nothing for the environment's observations."""
    _refuse(_idle_by_spaces(experiment, spaces), experiment, user_keys)


def _refuse(idle: Iterable[Idle], experiment: Experiment, user_keys: Set[str]) -> None:
    """A key at its schema's default asks for nothing, so a file may list it."""
    config = experiment.as_dict()
    values, fields = flatten(config), known_keys(Experiment, config)
    for key, reason in idle:
        if key in user_keys and key in fields and values.get(key) not in (fields[key].default, []):
            raise UserError(f"{key}={values.get(key)}: it would have no effect, since {reason}.")


def _idle_by_other_keys(experiment: Experiment) -> Iterator[Idle]:
    agent = flatten(experiment.as_dict()["agent"])
    if experiment.data:
        for key in agent:
            if key.startswith(("epsilon.", "warmup_", "temperature", "replay.capacity", "replay.cut_at")):
                yield f"agent.{key}", "this run plays no games, and its replay holds all of env.data"
    else:
        for key in ("env.categories", "env.ignore"):
            yield key, "there is no table. Set env.data too"
    if not experiment.has_env:
        for key in (
            "eval.epsilon",
            "eval.max_steps",
            "wrappers.action_bins",
            "wrappers.observation",
            "log.info",
        ):
            yield key, "there is no environment. Set env.id too"
    if not agent.get("lr_decay_steps"):
        yield "agent.lr_least_share", "the rate does not fall. Set agent.lr_decay_steps too"
    if not agent.get("average_updates"):
        yield "agent.average_acts", "no average is kept. Set agent.average_updates too"
    if not agent.get("shift_share"):
        for key in ("pixels", "each", "intensity"):
            yield f"agent.shift_{key}", "no batch is shifted. Set agent.shift_share too"
    if not agent.get("shift_each"):
        yield "agent.shift_intensity", "only pictures that move alone vary. Set agent.shift_each too"
    if agent.get("gamma_start") is None:
        yield "agent.gamma_steps", "γ does not move. Set agent.gamma_start too"
    if not agent.get("resets.every_steps"):
        for key in ("until_step", "keep"):
            yield f"agent.resets.{key}", "nothing is reset. Set agent.resets.every_steps too"
    if not agent.get("latent_prediction.weight"):
        yield "agent.latent_prediction.steps", "nothing is predicted. Set agent.latent_prediction.weight too"
    if experiment.network and experiment.network.memory == "none":
        for key in (
            "network.memory_units",
            *(f"agent.replay.sequence.{key}" for key in Sequence.model_fields),
        ):
            yield key, "the network has no memory. Set network.memory too"
    if n_step := agent.get("replay.n_step"):
        n_step_end = agent.get("replay.n_step_end") or n_step
        if n_step_end > n_step:
            yield "agent.replay.n_step_end", f"n only falls, from agent.replay.n_step={n_step}. Raise that"
        if n_step_end >= n_step:
            for key in ("decay_steps", "geometric"):
                yield (
                    f"agent.replay.n_step_{key}",
                    f"n stays at {n_step}. Set a lower agent.replay.n_step_end",
                )
        if n_step == 1:
            yield "agent.replay.cut_at_random", "a one-step return is never cut. Raise agent.replay.n_step"
    if agent.get("horizon") == 1 and agent.get("trace_decay"):
        yield "agent.trace_decay", "a return over one step has no λ. Raise agent.horizon"
    if not agent.get("epsilon.decay_steps"):
        yield "agent.epsilon.exponential", "ε does not fall gradually. Set agent.epsilon.decay_steps too"
    if not agent.get("epsilon.start") and not agent.get("epsilon.end"):
        yield "agent.epsilon.hold_steps", "no action is random. Raise agent.epsilon.start or .end"


def _idle_by_spaces(experiment: Experiment, spaces: Spaces) -> Iterator[Idle]:
    pictures, name = _pictures(spaces), experiment.env_name
    if not pictures:
        for key in ("agent.shift_share", "agent.shift_pixels"):
            yield key, f"only pictures are shifted, and {name} shows none. Leave it out"
    if experiment.network and experiment.network.input == "motion":
        if not pictures:
            yield "network.input", f"it shows how pictures change, and {name} has none. Leave it out"
        elif not (spaces.stacked or any(picture.stacked for picture in pictures)):
            yield "network.input", "it shows the changes within a stack of frames. Set wrappers.stack too"
    if spaces.pieces and all(piece.levels for piece in spaces.pieces):
        yield "agent.bins", f"only continuous numbers are put in bins, and {name} has none. Leave it out"


def _pictures(spaces: Spaces) -> list[Spaces]:
    return [spaces] if spaces.is_picture else [piece.spaces for piece in spaces.pieces if piece.is_picture]
