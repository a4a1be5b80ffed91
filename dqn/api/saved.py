"""Using a trained agent. Nothing here changes its run.

`run` is a run, its folder or a model file. With `best`, the run's best policy is used instead of its latest.
`overrides` and further keywords describe a variant of the task, as in `["env.kwargs.noise=0.3"]`.
With `search`, the agent looks ahead with that many simulations before each move.
`env` is a function that makes the environment, for this call alone.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import gymnasium as gym
from pydantic import Field

from dqn.building.builder import computing, logged_play
from dqn.config import variant
from dqn.config.environment import Task
from dqn.config.experiment import Experiment
from dqn.config.overrides import from_keywords
from dqn.config.section import Count, Period, Section
from dqn.config.validation import validate
from dqn.envs.actions import Actions
from dqn.errors import UserError
from dqn.evaluation import collecting
from dqn.evaluation.estimate import estimate
from dqn.evaluation.scoring import Scoring, score
from dqn.evaluation.searching import Search
from dqn.models import model_file
from dqn.models.onnx import write_onnx
from dqn.models.policy import Policy
from dqn.networks.q_network import QNetwork
from dqn.runs.folder import Run
from dqn.runtime.device import choose_device
from dqn.runtime.limits import available_cores
from dqn.spaces import folded

if TYPE_CHECKING:
    from dqn.evaluation.film import Film

DEFAULT_EPISODES = 10
MAX_SIMULATIONS = 1_000_000
SCORING_KEYS = ("eval.episodes", "eval.epsilon", "eval.max_steps", "log.info")

PathLike = str | os.PathLike[str]
MakeEnv = Callable[..., gym.Env]


def load(
    run: PathLike,
    device: str = "cpu",
    trust_code: bool = False,
    env: MakeEnv | None = None,
    *,
    best: bool = False,
) -> Policy:
    """Returns the policy of a run folder or of a model file. `env` is what its `make_env` calls."""
    return Policy(_model_path(run, best), choose_device(device), trust_code, env)


def evaluate(
    run: PathLike,
    episodes: int | None = None,
    seed: int | None = None,
    epsilon: float | None = None,
    device: str = "auto",
    trust_code: bool = False,
    env: MakeEnv | None = None,
    *,
    best: bool = False,
    search: int = 0,
    overrides: Sequence[str] = (),
    **keys: Any,
) -> dict[str, Any]:
    """Scores a saved agent on whole games. The defaults repeat the evaluation that its summary quotes."""
    given = {"episodes": episodes, "seed": seed, "epsilon": epsilon, "search": search}
    policy, task, settings = _prepare(run, best, device, trust_code, env, overrides, keys, given)
    threads, steps = available_cores(), policy.description["steps"]
    with computing(threads, policy.device):
        if not (task.has_env or search):
            return _estimate(policy, task)
        result = score(task, policy.spaces, policy.model.values(), steps, settings, threads)
    assert result is not None
    return result


def _estimate(policy: Policy, task: Task) -> dict[str, Any]:
    logs, saved = logged_play(task), policy.description
    if logs.spaces != policy.spaces:
        raise UserError(
            f"env.data={task.data}: its columns, categories or actions are not those that the agent knows."
        )
    logs.read_into(None)
    assert logs.held_out
    return estimate(cast(QNetwork, policy.model), logs.held_out, saved["gamma"], saved["steps"])


class _CollectOptions(Section):
    steps: Period


def collect(
    run: PathLike,
    output: PathLike,
    steps: int | str,
    epsilon: float | None = None,
    *,
    seed: int = 0,
    trust_code: bool = False,
    env: MakeEnv | None = None,
    best: bool = False,
    force: bool = False,
    overrides: Sequence[str] = (),
    **keys: Any,
) -> dict[str, Any]:
    """Logs play as a .csv or a .parquet table, or under any other name as the folder of a Minari dataset.

    Returns the `steps`, the count of `episodes` that ended, and their `mean` score.
    """
    path, options = _output(output, force), validate(_CollectOptions, {"steps": steps})
    is_table = path.suffix.lower() in collecting.TABLES
    if path.exists() and not (path.is_file() if is_table else _is_only_a_dataset(path)):
        raise UserError(
            f"{path} is something other than such a log, so it is not replaced. Choose another name."
        )
    policy, task, settings = _prepare(
        run, best, "cpu", trust_code, env, overrides, keys, {"seed": seed, "epsilon": epsilon}
    )
    with computing(threads := available_cores(), policy.device):
        return collecting.collect(
            task, policy.spaces, policy.model.values(), settings, options.steps, path, threads
        )


def _is_only_a_dataset(path: Path) -> bool:
    names = {str(file.relative_to(path).as_posix()) for file in islice(path.rglob("*"), 4)}
    return names == {"data", "data/metadata.json", "data/main_data.hdf5"}


class _VideoOptions(Section):
    max_steps: Period | None


def video(
    run: PathLike,
    output: PathLike,
    q_values: bool = False,
    seed: int = 0,
    epsilon: float | None = None,
    max_steps: int | None = None,
    trust_code: bool = False,
    env: MakeEnv | None = None,
    *,
    best: bool = False,
    search: int = 0,
    force: bool = False,
    overrides: Sequence[str] = (),
    **keys: Any,
) -> dict[str, Any]:
    """Records one game as MP4 or GIF.

    Returns its `frames`, its `score` unless `max_steps` cut it short, and whether a time limit `capped` it.
    """
    from dqn.evaluation.film import record  # here, since FFmpeg is slow to load

    path, options = _output(output, force, ".mp4", ".gif"), validate(_VideoOptions, {"max_steps": max_steps})
    given = {"seed": seed, "epsilon": epsilon, "search": search}
    policy, task, settings = _prepare(run, best, "cpu", trust_code, env, overrides, keys, given)
    film = _film(policy, task, settings)
    with computing(1, policy.device):
        frames = record(film, path, q_values, options.max_steps)
    return {
        "frames": frames,
        "score": film.game and film.game.score,
        "capped": bool(film.game and film.game.capped),
    }


def play(
    run: PathLike,
    episodes: int = 1,
    *,
    q_values: bool = False,
    seed: int = 0,
    epsilon: float | None = None,
    trust_code: bool = False,
    env: MakeEnv | None = None,
    best: bool = False,
    search: int = 0,
    overrides: Sequence[str] = (),
    **keys: Any,
) -> list[dict[str, Any]]:
    """Plays in a window, at the game's own speed. Returns what `video` does, for each game that ended."""
    from dqn.evaluation.window import show

    given = {"episodes": episodes, "seed": seed, "epsilon": epsilon, "search": search}
    policy, task, settings = _prepare(run, best, "cpu", trust_code, env, overrides, keys, given)
    with computing(1, policy.device):
        return show(_film(policy, task, settings), f"dqn: {task.env_name}", settings.episodes, q_values)


def export(
    run: PathLike, output: PathLike, trust_code: bool = False, *, best: bool = False, force: bool = False
) -> None:
    """Writes the Q-network, with its input scaling inside, as ONNX."""
    path = _output(output, force, ".onnx")
    write_onnx(load(run, "cpu", trust_code, best=best).model, path)


def _model_path(run: PathLike, best: bool) -> Path:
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


def _prepare(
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
    policy = load(run, device, trust_code, env, best=best)
    saved = policy.description
    settings = {key: value for key, value in saved["eval"].items() if key != "every_steps"}
    settings |= {"episodes": settings["episodes"] or DEFAULT_EPISODES, "seed": saved["seed"]}
    settings |= {key.partition(".")[2]: changes.pop(key) for key in SCORING_KEYS if key in changes}
    settings |= {key: value for key, value in given.items() if value is not None}
    settings["search"] = _search(settings.get("search", 0), saved, _model_path(run, best))
    scoring = validate(Scoring, settings | {"fresh": "chosen_by" in saved})
    if not scoring.episodes:
        raise UserError("episodes=0: should be at least 1.")
    task = variant.vary(*model_file.sections(_model_path(run, best), saved, "task", trust_code), changes)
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


def _film(policy: Policy, task: Task, settings: Scoring) -> "Film":
    from dqn.evaluation.film import Film

    return Film(task, policy.spaces, policy.model.values(), settings)


def _output(name: PathLike, force: bool, *suffixes: str) -> Path:
    path = Path(name).expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise UserError(f"{path}: the name should end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise UserError(f"{path}: there is no folder {path.parent}.")
    if os.path.lexists(path) and not force:
        raise UserError(
            f"{path} exists. Choose another name, or replace it with --force (force=True in Python)."
        )
    return path
