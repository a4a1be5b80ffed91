"""Trains the runs of docs/swift.md one after another, prints its tables and draws its figures.

Repeating it skips finished runs. `pong` and `long` are timed, so run them on a quiet machine.
"""

import argparse
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dqn.analysis.references import published_curves
from dqn.runs.folder import Run
from scripts.measuring import games, in_new_process, print_header, print_row, train_quietly

SOLVED, IN_A_ROW, MINUTES = 18, 10, 6
MARKS = 0, 10, SOLVED
PONG = ("env=pong", "protocol=noop", "eval.episodes=0")
STICKY_GAMES = ("breakout", "pong", "boxing", "freeway", "space_invaders", "seaquest", "ms_pacman", "enduro")
STICKY_STEPS, LONG_STEPS = 500_000, 3_000_000


def running_mean(score: np.ndarray, window: int = IN_A_ROW) -> np.ndarray:
    """Of each game and those before it. NaN until there are enough."""
    sums = np.convolve([*score, 0], np.ones(window))[: len(score)]  # NumPy refuses an empty array.
    return np.where(np.arange(len(score)) >= window - 1, sums / window, np.nan)


def solved_at(run: Run, wanted: float = SOLVED, window: int = IN_A_ROW) -> tuple[float, float] | None:
    """The step and the second."""
    step, seconds, score = games(run)
    (hits,) = np.nonzero(running_mean(score, window) >= wanted)
    return (step[hits[0]], seconds[hits[0]]) if len(hits) else None


def solve_pong(folder: Path, *overrides: str) -> Run:
    """A real run, which ends once it has solved the game or its time is up."""

    def is_solved(progress: Any) -> bool:
        return "episode/return" in progress.metrics and bool(solved_at(Run(folder)))

    budget = "steps=10M", f"minutes={MINUTES}"
    return train_quietly(*PONG, *overrides, *budget, run_dir=folder, callbacks=[is_solved])


def peer_games() -> list[tuple[int, float, float]]:
    """Stable-Baselines3 with its zoo's settings. Its warm-up is 100,000 steps, and ε falls over 1M."""
    from scripts.peers.sb3 import atari, make_model

    model = make_model(atari("pong", 1), learning_starts=100_000, exploration_initial_eps=1.0)
    played, began = [], time.perf_counter()

    def watch(local: dict[str, Any], _: Any) -> bool:
        seconds = time.perf_counter() - began
        played.extend(
            (model.num_timesteps, seconds, info["episode"]["r"])
            for info in local["infos"]
            if "episode" in info
        )
        return seconds < MINUTES * 60

    model.learn(10**7, watch)
    return played


def print_times(name: object, times: Iterable[float], steps: str = "") -> None:
    missed = f"over {MINUTES * 60}"
    print_row(name, *(f"{seconds:.0f}" if seconds < np.inf else missed for seconds in times), steps)


def pong(options: argparse.Namespace) -> None:
    figure = Figure((8, 3.2), layout="constrained")
    by_time, by_frames = figure.subplots(1, 2, sharey=True)
    print_header("Seed", "Seconds to 0", "To +10", "To +18", "Steps to +18")
    times, curves = [], {}
    for seed in options.seeds:
        run = solve_pong(options.runs / f"pong_{seed}", f"seed={seed}")
        marks = [solved_at(run, score) for score in MARKS]
        steps = f"{marks[-1][0]:,.0f}" if marks[-1] else ""
        times.append([mark[1] if mark else np.inf for mark in marks])
        print_times(seed, times[-1], steps)
        curves[f"swift, seed {seed}"] = games(run)
    print_times("Median", np.median(times, 0))
    record = options.runs / "peer.json"
    if not record.exists() and not options.no_peer:
        record.write_text(json.dumps(in_new_process(peer_games)))
    if record.exists():
        step, _, score = curves["Stable-Baselines3's DQN"] = np.array(json.loads(record.read_text())).T
        print(f"The peer after {MINUTES} minutes: {step[-1]:,.0f} steps, {score[-IN_A_ROW:].mean():.1f}")
    for name, (step, seconds, score) in curves.items():
        colour = None if name.startswith("swift") else "black"
        by_time.plot(seconds / 60, running_mean(score), color=colour, label=name)
        by_frames.plot(step * 4 / 1e6, running_mean(score), color=colour)
    for axes in (by_time, by_frames):
        axes.axhline(SOLVED, color="grey", linestyle="--", linewidth=1)
    by_time.set(xlabel="minutes on two cores", ylabel="Pong, mean of ten training games")
    by_frames.set(xlabel="million frames")
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    figure.savefig(options.images / "swift_pong.png", dpi=110)


def train_sticky(options: argparse.Namespace, folder: str, game: str, steps: int = STICKY_STEPS) -> Run:
    settings = f"env={game}", f"seed={options.seeds[0]}", f"steps={steps}", "eval.episodes=0"
    return train_quietly(*settings, run_dir=options.runs / folder)


def draw_beside_dqn(axes: Axes, game: str, run: Run) -> None:
    step, _, score = games(run)
    axes.plot(step * 4 / 1e6, running_mean(score, max(len(score) // 20, IN_A_ROW)), label="swift")
    if (published := published_curves(game, "sticky").get("dqn_adam")) is not None:
        frames, mean, *_ = published[published[:, 0] <= max(1e7, 8 * step[-1])].T
        axes.plot(frames / 1e6, mean, ".-", color="black", label="Dopamine's DQN")
    axes.set(title=game, xlabel="million frames")


def sticky(options: argparse.Namespace) -> None:
    rows = -(-len(options.games) // 4)
    figure = Figure((9, 2.6 * rows), layout="constrained")
    print_header("Game", "swift, 1M to 2M frames", "Dopamine's DQN at 4M", "At 10M")
    for place, game in enumerate(options.games, 1):
        run = train_sticky(options, f"sticky_{game}", game)
        step, _, score = games(run)
        points = {point[0]: point[1] for point in published_curves(game, "sticky").get("dqn_adam", [])}
        print_row(
            game, f"{score[step > STICKY_STEPS / 2].mean():.1f}", points.get(4e6, ""), points.get(1e7, "")
        )
        draw_beside_dqn(figure.add_subplot(rows, min(len(options.games), 4), place), game, run)
    figure.axes[0].legend(fontsize=8, frameon=False)
    figure.savefig(options.images / "swift_sticky.png", dpi=110)


def long(options: argparse.Namespace) -> None:
    run = train_sticky(options, "long", "breakout", LONG_STEPS)
    step, seconds, score = games(run)
    print_header("Million frames", "Minutes by then", "Mean training score", "Best mean of ten games")
    for start in range(0, LONG_STEPS, STICKY_STEPS):
        within = (step > start) & (step <= start + STICKY_STEPS)
        print_row(
            f"{start * 4 // 10**6} to {(start + STICKY_STEPS) * 4 // 10**6}",
            f"{seconds[within][-1] / 60:.0f}",
            f"{score[within].mean():.1f}",
            f"{np.nanmax(running_mean(score)[within]):.1f}",
        )
    for window in (IN_A_ROW, 100):
        if mark := solved_at(run, 100, window):
            print(f"{window} games in a row first average 100 at {mark[0] * 4 / 1e6:.1f}M frames")
    figure = Figure((6, 2.8), layout="constrained")
    draw_beside_dqn(figure.add_subplot(), "breakout", run)
    figure.axes[0].legend(fontsize=8, frameon=False)
    figure.savefig(options.images / "swift_long.png", dpi=110)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pong, sticky, long)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(40, 48)))
    parser.add_argument("--games", nargs="+", default=STICKY_GAMES)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--runs", type=Path, default=Path("runs/swift"))
    parser.add_argument("--images", type=Path, default=Path("docs/images"))
    arguments = parser.parse_args()
    for part in arguments.only:
        parts[part](arguments)
        print()
