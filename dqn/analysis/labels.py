"""Decides which runs are the same agent and the same task, and what each is called."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any

from dqn.analysis.trial import Trial
from dqn.errors import UserError
from dqn.tree import FREE_KEYS, TARGET, flatten

Settings = dict[str, Any]

NOT_THE_AGENT = (*FREE_KEYS, "seed", "env", "protocol", "launcher", "sweeper", "hydra", "trainer")
CHANGES_THE_SCORE = ("eval.epsilon", "eval.max_steps")
NAMES_THE_TASK = ("env.kind", "env.id", "env.game")
LOG_KEYS = ("data", "categories", "ignore")  # of `env`. They tell nothing of a run without logs.
USERS_KEYS = ("env", "wrappers.custom")  # Under these, an absent key is a choice.


def group_by[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def add_labels(trials: list[Trial]) -> None:
    """Extends each run's recipe and environment by the settings that tell it from others of that name."""
    for trial in trials:
        trial.config.setdefault("init_from", None)  # A run without this key surely started afresh.
        if isinstance(env := trial.config.get("env"), dict) and not env.get("data"):
            trial.config["env"] = {key: value for key, value in env.items() if key not in LOG_KEYS}
    # A recipe has one set of defaults on Atari, and another elsewhere.
    for family in group_by(trials, lambda trial: (trial.agent, bool(trial.terms.protocol))).values():
        _fill_newer_keys([(trial.config, trial.typed) for trial in family])
        for trial, label in zip(family, _labels(family, _is_of_agent), strict=True):
            trial.agent += label
    for family in group_by(trials, lambda trial: trial.task).values():
        for trial, label in zip(family, _labels(family, _is_of_task), strict=True):
            trial.task += label


def rename(trials: list[Trial], labels: Mapping[str, str]) -> None:
    """Gives agents and tasks the user's names. Those that get the same name become one."""
    known = sorted({trial.agent for trial in trials}) + sorted({trial.task for trial in trials})
    for old, new in labels.items():
        if old not in known:
            listed = ", ".join(map(repr, known))
            raise UserError(f"No agent or task has the label {old!r}. The labels are {listed}.")
        if not new.strip():
            raise UserError(f"The new label for {old!r} is empty. Give it a name.")
    owners: dict[Hashable, tuple[str, str]] = {}
    for trial in trials:
        before = trial.agent, trial.task
        trial.agent, trial.task = (labels.get(label, label) for label in before)
        seed = trial.summary.seed
        other = owners.setdefault((trial.terms, trial.agent, trial.task, seed), before)
        if other != before:
            raise UserError(
                f"{' on '.join(other)} and {' on '.join(before)} would both be {trial.agent} on "
                f"{trial.task}, with seed {seed}. Give them different labels."
            )


@cache
def _is_of_agent(key: str) -> bool:
    return key in CHANGES_THE_SCORE or (key != "agent" and key.split(".")[0] not in NOT_THE_AGENT)


@cache
def _is_of_task(key: str) -> bool:
    return key.startswith("env.") and key not in NAMES_THE_TASK


def _labels(family: list[Trial], is_relevant: Callable[[str], bool]) -> list[str]:
    """The config decides which runs are alike. What the user typed only names them, where it can."""

    def relevant(tree: Settings) -> Settings:
        return {key: value for key, value in flatten(tree).items() if is_relevant(key)}

    settings = [relevant(trial.config) for trial in family]
    identities = [frozenset((key, _canonical(value)) for key, value in each.items()) for each in settings]
    alike = group_by(range(len(family)), identities.__getitem__)

    distinct = [settings[members[0]] for members in alike.values()]
    from_config = _differences(distinct)
    typed = [
        min((relevant(t) for index in members if (t := family[index].typed)), key=len, default=None)
        for members in alike.values()
    ]
    same = set.intersection(*map(set, distinct)) - set(_differing(distinct))
    differing = [key for key in _differing([each or {} for each in typed]) if key not in same]
    labels = [
        fallback if each is None else _describe(each, differing)
        for each, fallback in zip(typed, from_config, strict=True)
    ]
    by_identity = dict(zip(alike, labels if len(set(labels)) == len(alike) > 1 else from_config, strict=True))
    return [by_identity[identity] for identity in identities]


def _fill_newer_keys(runs: list[tuple[Settings, Settings]], path: str = "") -> None:
    """Gives a run the keys that are newer than it, with the values of runs whose user left them alone.

    Takes each run's section of the config at `path`, with what its user typed.
    """
    if path.removesuffix(".") in USERS_KEYS:
        return
    built_in = [run for run in runs if TARGET not in run[0]]
    for same_kind in group_by(built_in, lambda run: str(run[0].get("kind"))).values():
        for key in {key for section, _ in same_kind for key in section}:
            name = f"{path}{key}"
            if lacking := [section for section, _ in same_kind if key not in section]:
                defaults = [
                    section[key] for section, typed in same_kind if key in section and name not in typed
                ]
                for section in lacking if defaults else []:
                    section[key] = deepcopy(min(defaults, key=bool))  # A newer feature was off before.
            inner = [
                (section[key], typed) for section, typed in same_kind if isinstance(section.get(key), dict)
            ]
            _fill_newer_keys(inner, f"{name}.")


def _differences(configs: list[Settings]) -> list[str]:
    """Describes each config by the keys in which they differ, less those that follow from a part's kind."""

    def variants(keys: list[str]) -> int:
        return len({tuple(_canonical(config.get(key, ...)) for key in keys) for config in configs})

    everywhere, differing = set.intersection(*map(set, configs)), _differing(configs)
    kinds = [key for key in differing if key.endswith((".kind", f".{TARGET}"))]
    parts = tuple(key.rpartition(".")[0] + "." for key in kinds)
    shown = kinds + [key for key in differing if key in everywhere and not key.startswith(parts)]
    for key in differing:
        if variants([*shown, key]) > variants(shown):
            shown.append(key)
    return [_describe(config, shown) for config in configs]


def _differing(configs: list[Settings]) -> list[str]:
    return [
        key
        for key in sorted(set().union(*configs))
        if len({_canonical(config.get(key, ...)) for config in configs}) > 1
    ]


def _describe(settings: Settings, keys: list[str]) -> str:
    def as_typed(value: Any) -> str:
        return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    return "".join(
        f" {key.removeprefix('env.kwargs.')}={as_typed(settings[key])}" for key in keys if key in settings
    )


def _canonical(value: Any) -> Hashable:
    """An editor may save 0.001 as 1e-3, which YAML reads as text, or 1.0 as 1."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return value if isinstance(value, int | float) and value == value else repr(value)
