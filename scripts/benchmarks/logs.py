"""Learning from logs: updates a second beside d3rlpy, and the time and memory that loading takes.

    python -m scripts.benchmarks.logs --peer /path/to/python    # one that has d3rlpy, pyarrow and Box2D
    python -m scripts.benchmarks.logs --atari-steps 1000000     # It needs 7 kB of disk a step.

Times are processor seconds of one core.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import dqn
from dqn.building.builder import logged_play
from dqn.config.compose import compose
from dqn.replay.logged import LoggedBuffer
from dqn.replay.samplers import Uniform
from scripts.measuring import (
    in_new_process,
    memory_of,
    on_one_core,
    print_header,
    print_row,
    resident_bytes,
    train_quietly,
)
from scripts.results.logged import make_log, true_returns

IDS = {"cartpole": "CartPole-v1", "lunar_lander": "LunarLander-v3"}
PEER = Path(__file__).parents[1] / "peers/d3rlpy_cql.py"


def beside_d3rlpy(python: str, seeds: list[int], folder: Path) -> None:
    print_header("Mixed log of", "Seed", "Our score", "d3rlpy's", "Our updates a second", "d3rlpy's")
    for name, env_id in IDS.items():
        data = make_log(name, "mixed", folder)
        for seed in seeds:
            shutil.rmtree(place := folder / "timed", ignore_errors=True)
            keys = ["env=logged", f"env.data={data}", f"env.id={env_id}", f"seed={seed}", "eval.episodes=0"]
            began = time.process_time()
            run = train_quietly(*keys, "threads=1", run_dir=place)
            updates, agent = run.summary["updates"], run.config["agent"]
            speed, settings = (
                updates / (time.process_time() - began),
                (agent["cql_alpha"], agent["replay"]["n_step"]),
            )
            output = subprocess.check_output(
                [python, PEER, *map(str, (data, env_id, seed, updates, *settings))]
            )
            peer = json.loads(output.splitlines()[-1])
            figures = true_returns(run, name)[0], peer["score"], speed, peer["updates_a_second"]
            print_row(name, seed, *(f"{x:,.0f}" for x in figures))


def load(*keys: str) -> tuple[int, float, float, float]:
    """The steps, the seconds, replay's bytes a step, and how much the peak of memory grew, in MB."""
    task, before = compose(keys).experiment, resident_bytes()
    began, logs = time.process_time(), logged_play(task)
    logs.read_into(replay := LoggedBuffer(logs.spaces, logs.rows, Uniform(0), np.random.default_rng(0)))
    grown = (memory_of(os.getpid(), "VmHWM") - before) / 1e6
    return logs.facts["steps"], time.process_time() - began, replay.nbytes / len(replay), grown


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    columns = {f"sensor {index}": rng.normal(size=rows).round(5) for index in range(8)}
    columns |= {"episode": np.arange(rows) // 100, "terminated": np.arange(rows) % 100 == 99}
    columns |= {"shift": rng.choice(["day", "night"], rows), "action": rng.choice(["run", "wait"], rows)}
    write = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
    write(pa.table(columns | {"reward": rng.normal(size=rows).round(2)}), path)


def loading(atari_steps: int, folder: Path) -> None:
    print_header("Log", "Steps", "Seconds", "Replay's bytes a step", "Growth of peak memory, MB")
    cases = []
    for rows in (100_000, 1_000_000):
        for kind in ("csv", "parquet"):
            write_table(path := folder / f"{rows}.{kind}", rows)
            cases.append((kind, "env=logged", path))
    for steps in (atari_steps // 10, atari_steps) if atari_steps else ():
        if not (path := folder / f"breakout_{steps}").exists():
            keys = ["env=breakout", "steps=250k", "threads=1", "trainer=lean", "log.clip_steps=0"]
            dqn.collect(train_quietly(*keys, run_dir=folder / "breakout"), path, steps, epsilon=0.1)
        cases.append(("Breakout, Minari", "env=breakout", path))
    for title, env, path in cases:
        steps, seconds, size, grown = in_new_process(load, env, f"env.data={path}")
        print_row(title, f"{steps:,}", f"{seconds:.2f}", f"{size:,.0f}", f"{grown:,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", help="the Python that has d3rlpy. Without it, loading is measured")
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12, 13])
    parser.add_argument("--atari-steps", type=int, default=0)
    parser.add_argument("--runs", type=Path, default=Path("runs/logged"))
    options = parser.parse_args()
    options.runs.mkdir(parents=True, exist_ok=True)
    with on_one_core():
        if options.peer:
            beside_d3rlpy(options.peer, options.seeds, options.runs)
        else:
            loading(options.atari_steps, options.runs)
