"""Learning from logs: the tables of docs/logs.md.

    python -m scripts.results.logged --seeds 11 12 -- agent=cql agent=bcq agent=dqn

A default agent plays each task, and its play is logged twice: mixed with much random play, and greedily. Each
candidate, a quoted list of keys, then learns from the file alone. Real games show how it does, and how good
its own estimate of that was. Finished runs and logs are never made again.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from matplotlib.figure import Figure

import dqn
from scripts.measuring import print_header, print_row
from scripts.suite.run import folder_name
from scripts.suite.tasks import TASKS

NAMES = ("cartpole", "lunar_lander", "maintenance")
TEACHER_STEPS = {"lunar_lander": 330_000}
LOGS = {"mixed": {1.0: 20_000, 0.7: 20_000, 0.4: 20_000}, "narrow": {0.0: 20_000}}  # steps at each ε
GAMES, GAMMA = 30, 0.99


def make_log(name: str, kind: str, folder: Path) -> Path:
    path, make_env = folder / name / f"{kind}.parquet", TASKS[name].make_env
    if not path.exists():
        keys = {"steps": TEACHER_STEPS.get(name, 170_000), "trainer": "lean", "threads": 1, "verbose": False}
        teacher = dqn.train(env=make_env, run_dir=path.with_name("teacher"), **keys)
        parts, games = [], 0
        for seed, (epsilon, steps) in enumerate(LOGS[kind].items()):
            dqn.collect(
                teacher, part := path.with_name("part.parquet"), steps, epsilon, seed=seed, force=True
            )
            table = pq.read_table(part)
            parts.append(table.set_column(0, "episode", pc.add(table["episode"], games)))
            games = parts[-1]["episode"][-1].as_py() + 1
        pq.write_table(pa.concat_tables(parts), path)
    return path


def true_returns(run: dqn.Run, name: str) -> tuple[float, float]:
    """The mean score of real games, and their mean discounted return."""
    policy = dqn.load(run)
    envs = gym.vector.SyncVectorEnv([TASKS[name].make_env] * GAMES)
    observation, playing, rewards = envs.reset(seed=10**6)[0], np.ones(GAMES, bool), []
    while playing.any():
        observation, reward, terminated, truncated, _ = envs.step(policy.act(observation))
        rewards.append(np.mean(reward * playing))
        playing &= ~(terminated | truncated)
    return float(np.sum(rewards)), float(np.dot(rewards, GAMMA ** np.arange(len(rewards))))


def row(name: str, kind: str, candidate: str, seeds: list[int], folder: Path) -> tuple[float, list[float]]:
    """Prints a row of the table. Returns the log's own score, and that of each seed."""
    data, columns = make_log(name, kind, folder), []
    for seed in seeds:
        keys = {"seed": seed, "trainer": "lean", "threads": 1, "verbose": False, "env.data": data}
        place = folder / name / kind / folder_name(candidate) / str(seed)
        run = dqn.train("env=logged", *candidate.split(), run_dir=place, **keys)
        columns.append([*true_returns(run, name), run.summary["eval"]["mean"]])
    own = run.summary["logs"]["mean_return"], run.summary["eval"]["logged_mean"]
    scores, discounted, estimates = (
        ", ".join(f"{x:,.0f}" for x in column) for column in zip(*columns, strict=True)
    )
    logs = [f"{x:,.0f}" for x in own]
    print_row(
        name, kind, candidate, f"{TASKS[name].random:,.0f}", logs[0], scores, logs[1], discounted, estimates
    )
    return own[0], [column[0] for column in columns]


def draw(results: dict[str, dict[str, dict[str, tuple[float, list[float]]]]], path: Path) -> None:
    figure = Figure((3.3 * len(results), 2.8), layout="constrained")
    for axes, (name, logs) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        for place, agents in enumerate(logs.values()):
            for index, (agent, (own, scores)) in enumerate(agents.items()):
                x, label = place + 0.2 * (index - 1), "_" * bool(place) + agent.removeprefix("agent=")
                axes.plot([x] * len(scores), scores, "o", color=f"C{index}", alpha=0.7, label=label)
                axes.plot([x - 0.1, x + 0.1], [own, own], "k", label="_" * bool(place + index) + "the log")
        axes.set_xticks(range(len(logs)), [f"{kind} log" for kind in logs])
        axes.set_title(name)
    figure.axes[0].set_ylabel("Score in real games")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("candidates", nargs="*", default=["agent=cql", "agent=bcq", "agent=dqn"])
    parser.add_argument("--tasks", nargs="+", default=NAMES, choices=TASKS)
    parser.add_argument("--logs", nargs="+", default=LOGS, choices=LOGS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12, 13])
    parser.add_argument("--runs", type=Path, default=Path("runs/logged"))
    options = parser.parse_args()
    print_header(
        "Task", "Log", "Agent", "Random", "The log", "Score", "Discounted: the log", "True", "Estimate"
    )
    found = {
        task: {
            log: {each: row(task, log, each, options.seeds, options.runs) for each in options.candidates}
            for log in options.logs
        }
        for task in options.tasks
    }
    draw(found, options.runs / "ladder_logs.png")
