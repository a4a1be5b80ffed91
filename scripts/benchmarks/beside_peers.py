"""Us and the peers in turn, on identical work, each in a new process. Prints docs/performance.md's tables.

Run it on a quiet machine. With `--device cuda` it runs the GPU's parity tests first.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import dqn
from dqn.runtime.limits import available_cores
from scripts.measuring import (
    Job,
    build,
    collect,
    in_new_process,
    on_one_core,
    print_header,
    print_row,
    resident_bytes,
    train_quietly,
    training_speed,
)

ROOT = Path(__file__).parents[2]
EVALUATION_GAMES = 100
GPU_SETTINGS = ("accelerate=compile", "accelerate=cuda_graphs", "accelerate=cuda_graphs precision=bfloat16")
MEMORY_GAMES = ("breakout", "up_n_down", "journey_escape", "yars_revenge")
SB3_MLP = "network.torso.widths=[64] network.hidden=64 agent.batch_size=32 agent.replay.capacity=100k"
WORK = {
    "cartpole": "`dqn` with two layers of 64, CartPole, one core",
    "evaluation": "Evaluating 100 games, {0.game}",
}

Side = Callable[[], float]


class Contest(NamedTuple):
    work: str
    ours: dict[str, Side]  # by setting
    peers: dict[str, Side]
    one_core: bool = False


def peer(name: str, *arguments: Any) -> float:
    """Imported only here, so that our side never runs beside a peer's modules."""
    module, function = name.split(".")
    return getattr(import_module(f"scripts.peers.{module}"), function)(*arguments)


def our_speed(job: Job, *overrides: str) -> float:
    task = ["env=cartpole"] if job.game == "cartpole" else [f"env={job.game}", "protocol=noop"]
    return training_speed([*task, f"agent={job.recipe}", f"device={job.device}", *overrides], job.seconds)


def our_evaluation_speed(job: Job) -> float:
    """Of an untrained network, as on the peer's side."""
    with tempfile.TemporaryDirectory() as folder:
        work = f"env={job.game} agent=dqn protocol=noop steps=8 eval.episodes=0 log.clip_steps=0"
        run = train_quietly(*work.split(), run_dir=Path(folder))
        began = time.perf_counter()
        result = dqn.evaluate(run, EVALUATION_GAMES, device=job.device)
        return EVALUATION_GAMES * result["mean_length"] / (time.perf_counter() - began)


def contests(part: str, games: list[str], job: Job) -> Iterator[Contest]:
    if part not in ("dqn", "one_core"):
        job = replace(job, game=games[0], recipe=part)
        our_side, their_sides = sides(part, job)
        work = WORK.get(part, "`{0.recipe}`, {0.game}").format(job)
        yield Contest(work, {"": our_side}, their_sides, part == "cartpole")
        return
    for game in games:
        job = replace(job, game=game)
        ours: dict[str, Side] = {"": partial(our_speed, job)}
        peers = {
            "SB3": partial(peer, "sb3.atari_speed", job, 8),
            "CleanRL": partial(peer, "cleanrl_dqn.speed", job),
        }
        if part == "dqn" and available_cores() > 2:  # on two cores it is the slower one
            peers["SB3, in processes"] = partial(peer, "sb3.atari_speed", job, 8, True)
        if job.device != "cpu":
            ours |= {
                f" with `{setting}`": partial(our_speed, job, *setting.split()) for setting in GPU_SETTINGS
            }
        yield Contest(f"`dqn`, {game}{', one core' * (part == 'one_core')}", ours, peers, part == "one_core")


def sides(part: str, job: Job) -> tuple[Side, dict[str, Side]]:
    if part == "qr":
        return partial(our_speed, job), {"sb3-contrib": partial(peer, "sb3.atari_speed", job, 8)}
    if part == "pqn":
        return partial(our_speed, job), {"A plain loop": partial(peer, "pqn.speed", job)}
    if part == "cartpole":
        job = replace(job, game="cartpole", recipe="dqn")
        peers = {
            "SB3": partial(peer, "sb3.cartpole_speed", job, 1),
            "SBX": partial(peer, "sbx_dqn.cartpole_speed", job, 8),
        }
        return partial(our_speed, job, *SB3_MLP.split()), peers
    if part == "evaluation":
        theirs = partial(peer, "sb3.evaluation_speed", job, EVALUATION_GAMES, 10, available_cores() > 1)
        return partial(our_evaluation_speed, job), {"SB3, 10 in processes": theirs}
    # Tianshou always chooses the next action with the online network, so here we do that too.
    return partial(our_speed, job, "backup=double"), {"Tianshou": partial(peer, "tianshou_agents.speed", job)}


def hold(contest: Contest, rounds: int) -> None:
    every_side = contest.ours | contest.peers
    with on_one_core() if contest.one_core else nullcontext():
        turns = [{name: in_new_process(side) for name, side in every_side.items()} for _ in range(rounds)]
    for setting, name in product(contest.ours, contest.peers):
        ours, theirs = ([turn[side] for turn in turns] for side in (setting, name))
        cells = ("; ".join(f"{speed:,.0f}" for speed in side) for side in (ours, theirs))
        print_row(contest.work + setting, *cells, name, f"{median(ours) / median(theirs):.2f}x")


def swift_on_a_gpu(job: Job) -> None:
    print_header("`swift` with", "Steps a second")
    for setting in ("accelerate=none", *GPU_SETTINGS):
        print_row(
            f"`{setting}`",
            f"{in_new_process(our_speed, replace(job, recipe='swift'), *setting.split()):,.0f}",
        )


def our_replay_bytes(game: str, settled: int = 8000, transitions: int = 27_000) -> float:
    envs, agent = build(f"env={game}", "agent=dqn", "agent.warmup_steps=1M")
    deque(collect(envs, agent, settled), maxlen=0)
    before = resident_bytes()
    deque(collect(envs, agent, settled + transitions), maxlen=0)
    envs.close()
    return (resident_bytes() - before) / transitions


def memory() -> None:
    print_header("Game", "dqn, bytes a transition", "SB3")
    for game in MEMORY_GAMES:
        ours, theirs = in_new_process(our_replay_bytes, game), in_new_process(peer, "sb3.replay_bytes", game)
        print_row(game, f"{ours:,.0f}", f"{theirs:,.0f}")


def start_up(device: str) -> None:
    print_header("`python train.py`", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        keys = f"device={device} steps=16 eval.episodes=0 log.clip_steps=0".split()
        command, began = [sys.executable, "-u", "train.py", *keys, f"run_dir={folder}"], time.perf_counter()
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
            next(line for line in process.stdout or () if line.startswith(b"Watch it"))
            print_row("To the first step", f"{time.perf_counter() - began:.1f}")
            process.communicate()


if __name__ == "__main__":
    beside_peers = ["dqn", "one_core", "qr", "c51", "iqn", "rainbow", "pqn", "cartpole", "evaluation"]
    tables: dict[str, Callable[[], None]] = {
        "memory": memory,
        "start_up": lambda: start_up(options.device),
        "large_study": lambda: import_module("scripts.benchmarks.studies").large_study(),
        "scale": lambda: import_module("scripts.benchmarks.scale").scale(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=[*beside_peers, *tables], default=[*beside_peers, *tables]
    )
    parser.add_argument("--games", nargs="+", default=["qbert", "pong", "riverraid"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=int, default=10, help="timed in each turn")
    parser.add_argument("--device", default="cpu")
    if parser.parse_args().device != "cpu":  # On a GPU, the whole command takes minutes.
        parser.set_defaults(only=["dqn"], games=["qbert"], rounds=1)
    options = parser.parse_args()
    base = Job("", "dqn", options.device, options.seconds)
    if options.device != "cpu":
        subprocess.run([sys.executable, "-m", "pytest", "tests/fast/test_cuda.py"], cwd=ROOT, check=True)
    print_header("Work", "Ours, steps a second in each round", "The peer", "", "Ratio")
    for name in (name for name in options.only if name in beside_peers):
        for each in contests(name, options.games, base):
            hold(each, options.rounds)
    if options.device != "cpu":
        print()
        swift_on_a_gpu(replace(base, game=options.games[0]))
    for name in (name for name in options.only if name in tables):
        print()
        tables[name]()
