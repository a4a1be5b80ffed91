"""The cost of a step or a run at the usual size and at ten times that, by processor time on one thread."""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from dqn.building.builder import computing
from dqn.cli.main import main
from dqn.training.loop import play
from scripts.benchmarks.reports import SEEDS, make_up_study
from scripts.measuring import build, collect, in_new_process, print_header, print_row, train_quietly

SWIFT = "env=assault", "agent.epsilon.start=1", "agent.epsilon.end=1", "agent.warmup_steps=16k"
TIMED_STEPS = 4000


def step_cost(*overrides: str, filled: int = 0) -> float:
    """Replay is filled with recorded play, over and over, in a fraction of the time of emulating it."""
    with computing(1):
        envs, agent = build(*SWIFT, *overrides)
        for transition in islice(cycle(list(collect(envs, agent, 16_000))), filled // envs.num_envs):
            agent.observe(transition)
        agent.cut()
        steps = play(envs, agent.act, agent.learn)
        for count in 320, TIMED_STEPS:
            began = time.process_time()
            for transition, _ in islice(steps, count // envs.num_envs):
                agent.observe(transition)
        return (time.process_time() - began) / TIMED_STEPS


def replay(factor: int) -> float:
    return step_cost(f"agent.replay.capacity={200_000 * factor}", filled=200_000 * factor)


def environments(factor: int) -> float:
    return step_cost(f"num_envs={16 * factor}")


def steps(factor: int) -> float:
    """A table on a gridworld, where bookkeeping is the largest share."""
    with tempfile.TemporaryDirectory() as folder:
        train_quietly("env=gridworld", "steps=16", run_dir=Path(folder, "imports"))
        began = time.process_time()
        train_quietly("env=gridworld", f"steps={400_000 * factor}", run_dir=Path(folder, "run"))
        return (time.process_time() - began) / (400_000 * factor)


def runs(factor: int) -> float:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        make_up_study(Path(folder), games=57, agents=factor, games_per_run=10)
        began = time.process_time()
        main(["status", folder])
        return (time.process_time() - began) / (57 * factor * SEEDS)


def scale() -> None:
    rows: dict[str, Callable[[int], float]] = {
        "A step of `swift` with a full replay of 200,000": replay,
        "A step of `swift` with 16 environments": environments,
        "A step of `tabular` in a run of 400,000": steps,
        "A run in `dqn status` over 285": runs,
    }
    print_header("Microseconds for", "As given", "At ten times the size", "Change")
    for name, cost in rows.items():
        usual, large = in_new_process(cost, 1), in_new_process(cost, 10)
        print_row(name, f"{usual * 1e6:,.0f}", f"{large * 1e6:,.0f}", f"{large / usual - 1:+.0%}")


if __name__ == "__main__":
    scale()
