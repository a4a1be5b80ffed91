"""Using a trained agent. Nothing here changes its run.

`run` is a run, its folder or a model file. With `best`, the run's best policy is used instead of its latest.
`overrides` and further keywords describe a variant of the task, as in `["env.kwargs.noise=0.3"]`.
With `search`, the agent looks ahead with that many simulations before each move.
`env` is a function that makes the environment, for this call alone.
"""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from dqn.api.preparing import MakeEnv, PathLike, model_path, prepare
from dqn.building.builder import computing, logged_play
from dqn.config.environment import Task
from dqn.config.section import Period, Section
from dqn.config.validation import validate
from dqn.errors import UserError
from dqn.evaluation import collecting
from dqn.evaluation.estimate import estimate
from dqn.evaluation.scoring import Scoring, score
from dqn.models.onnx import write_onnx
from dqn.models.policy import Policy
from dqn.networks.q_network import QNetwork
from dqn.runtime.device import choose_device
from dqn.runtime.limits import available_cores

if TYPE_CHECKING:
    from dqn.evaluation.film import Film


def load(
    run: PathLike,
    device: str = "cpu",
    trust_code: bool = False,
    env: MakeEnv | None = None,
    *,
    best: bool = False,
) -> Policy:
    """Returns the policy of a run folder or of a model file. `env` is what its `make_env` calls."""
    return Policy(model_path(run, best), choose_device(device), trust_code, env)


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
    policy, task, settings = prepare(run, best, device, trust_code, env, overrides, keys, given)
    threads, steps = available_cores(), policy.description["steps"]
    with computing(threads):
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
    policy, task, settings = prepare(
        run, best, "cpu", trust_code, env, overrides, keys, {"seed": seed, "epsilon": epsilon}
    )
    with computing(threads := available_cores()):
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
    policy, task, settings = prepare(run, best, "cpu", trust_code, env, overrides, keys, given)
    film = _film(policy, task, settings)
    with computing(1):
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
    policy, task, settings = prepare(run, best, "cpu", trust_code, env, overrides, keys, given)
    with computing(1):
        return show(_film(policy, task, settings), f"dqn: {task.env_name}", settings.episodes, q_values)


def export(
    run: PathLike, output: PathLike, trust_code: bool = False, *, best: bool = False, force: bool = False
) -> None:
    """Writes the Q-network, with its input scaling inside, as ONNX."""
    path = _output(output, force, ".onnx")
    write_onnx(load(run, "cpu", trust_code, best=best).model, path)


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
