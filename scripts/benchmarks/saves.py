"""What saving and resuming cost with a million transitions in replay.

A real run plays the first steps. Its replay is then filled by adding recorded play over and over, which
takes a fraction of the time that emulation would. Resuming and saving are the product's own, untouched.
"""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import dqn
from dqn.config.compose import compose
from dqn.runs.checkpoint import load_checkpoint, save_checkpoint
from dqn.runs.folder import Run
from scripts.measuring import build, collect, in_new_process, memory_of, resident_bytes

PLAYED_STEPS = 24_000


def prepare(run: Run, game: str, transitions: int) -> tuple[float, float]:
    """Returns resident bytes a transition, and the seconds that writing all of them takes."""
    overrides = [f"env={game}", "agent=dqn", f"agent.replay.capacity={transitions}", "eval.episodes=0"]
    dqn.train(*overrides, f"agent.warmup_steps={PLAYED_STEPS}", steps=PLAYED_STEPS, run_dir=run.path)
    envs, agent = build(*overrides)
    recorded = list(collect(envs, agent, 12_000))
    envs.close()
    before, already = resident_bytes(), len(agent.replay)
    for transition in islice(cycle(recorded), (transitions - already) // envs.num_envs):
        agent.observe(transition)
    each = (resident_bytes() - before) / (transitions - already)
    state = load_checkpoint(run)
    assert state
    state["agent"]["replay"] = agent.replay.state_dict()
    began = time.perf_counter()
    save_checkpoint(run, state)
    return each, time.perf_counter() - began


def main(game: str, transitions: int, folder: str) -> None:
    run = Run(Path(folder, "run"))
    each, write_all = in_new_process(prepare, run, game, transitions)

    began = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "dqn",
        "resume",
        str(run.path),
        "steps=10M",
        "checkpoint.every_seconds=6",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout and process.stdout.readline().startswith("Resuming")
        resuming = time.perf_counter() - began
        time.sleep(4)
        training = memory_of(process.pid, "VmRSS")
        time.sleep(18)
        peak = memory_of(process.pid, "VmHWM")
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.wait()
        stopping = time.perf_counter() - began

    saves = [
        float(found) for found in re.findall(r"Saved step .* in ([\d.]+) s", run.log_file.read_text())[1:]
    ]
    speed = (run.summary["steps"] - PLAYED_STEPS) / 22
    period = compose([]).experiment.checkpoint.every_seconds
    share = max(saves) / period + write_all * speed / transitions
    disk = sum(file.stat().st_size for file in run.path.rglob("*"))
    print(f"{game}, {transitions:,} transitions")
    print(f"Replay in memory: {each:,.0f} bytes a transition. Run folder: {disk / 1e6:,.0f} MB")
    print(f"Saves: {saves} s. Writing all of replay once: {write_all:.1f} s")
    print(f"Share of training time, saving every {period:.0f} s at {speed:.0f} steps a second: {share:.2%}")
    print(f"Memory: {training / 1e6:,.0f} MB while training, {peak / 1e6:,.0f} MB at its peak")
    print(f"From `dqn resume` to training: {resuming:.1f} s. From SIGINT to exit: {stopping:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="journey_escape")
    parser.add_argument("--transitions", type=int, default=10**6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        main(options.game, options.transitions, scratch)
