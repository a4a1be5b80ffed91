"""Tasks that need a memory: the table and the picture of docs/memory.md.

    python -m scripts.results.memory --rows cartpole/r2d2 cartpole/ppo --seeds 20 21

Times are processor seconds of one core, without evaluation. Finished rows are never run again.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import dqn
from dqn.evaluation.scoring import Scoring
from dqn.evaluation.scoring import score as score_games
from scripts.measuring import print_header, print_row, train_quietly

OURS = "scripts.suite.remembering"
TASKS = {  # the id, and the score that counts as learned
    "cue": (f"{OURS}:Cue-v0", 0.95),
    "cartpole": (f"{OURS}:BlindCartPole-v0", 475),
    "repeat_previous": ("popgym:popgym-RepeatPreviousEasy-v0", 0.9),
}
AGENTS = {"r2d2": ["agent=r2d2"], "stack": ["agent=control", "wrappers.stack=4"]}
ROWS = ("cue/r2d2", "cue/stack", "cartpole/r2d2", "cartpole/ppo", "repeat_previous/r2d2")
EVERY_STEPS, FINAL_EPISODES = 10_000, 200


def measure(task: str, agent: str, seed: int) -> dict:
    """A curve of steps, seconds and scores, and the last policy's score."""
    env_id, episodes = TASKS[task][0], 10 if task == "cartpole" else 50
    if agent == "ppo":
        from scripts.peers.recurrent_ppo import curve

        points = curve(env_id, seed, EVERY_STEPS, episodes)
        return {"curve": points, "final": points[-1][2]}
    points, origin = [], time.process_time()

    def score(progress: dqn.Progress) -> None:
        nonlocal origin
        if progress.step % EVERY_STEPS < 32:
            seconds = time.process_time() - origin
            points.append((progress.step, seconds, evaluated(progress.policy, episodes)))
            origin = time.process_time() - seconds

    with tempfile.TemporaryDirectory() as folder:
        keys = ["env=gym", f"env.id={env_id}", f"seed={seed}", "threads=1", "eval.episodes=0", *AGENTS[agent]]
        run = train_quietly(*keys, run_dir=Path(folder), callbacks=[score])
        return {"curve": points, "final": dqn.evaluate(run, FINAL_EPISODES, trust_code=True)["mean"]}


def evaluated(policy: dqn.Policy, episodes: int) -> float:
    settings = Scoring(episodes=episodes, epsilon=0, max_steps=10_000, seed=0)
    return score_games(policy.task, policy.spaces, policy.model.values(), 0, settings, threads=1)["mean"]


def measured(row: str, seed: int, folder: Path) -> dict:
    path = folder / f"{row}_{seed}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(*row.split("/"), seed)))
    return json.loads(path.read_text())


def draw(results: dict[str, list[dict]], path: Path) -> None:
    figure = Figure((10, 2.8), layout="constrained")
    panels = dict(zip(TASKS, figure.subplots(1, len(TASKS)), strict=True))
    for row, seeds in results.items():
        task, agent = row.split("/")
        for index, result in enumerate(seeds):
            _, seconds, scores = np.array(result["curve"]).T
            label = "_" * bool(index) + agent
            panels[task].plot(
                seconds, scores, color="C0" if agent == "r2d2" else "C1", alpha=0.7, label=label
            )
        panels[task].set(title=task, xlabel="Seconds of one core")
        panels[task].legend(loc="lower right")
    figure.axes[0].set_ylabel("Evaluation score")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", default=ROWS, choices=ROWS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[20, 21, 22, 23, 24])
    parser.add_argument("--runs", type=Path, default=Path("runs/memory"))
    options = parser.parse_args()
    found = {row: [measured(row, seed, options.runs) for seed in options.seeds] for row in options.rows}
    print_header("Task and agent", "Final scores", "Seconds until first learned", "Seconds in all")
    for name, runs in found.items():
        goal = TASKS[name.split("/")[0]][1]
        first = (next((f"{t:.0f}" for _, t, mean in run["curve"] if mean >= goal), "never") for run in runs)
        finals, whole = (
            (f"{run['final']:.3g}" for run in runs),
            (f"{run['curve'][-1][1]:.0f}" for run in runs),
        )
        print_row(name, *map(", ".join, (finals, first, whole)))
    draw(found, options.runs / "ladder_memory.png")
