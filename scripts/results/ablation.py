"""Weighs seven changes to the default Atari agent at once, on the games of the screen.

    python -m scripts.results.ablation --jobs 2

Each game gets eight runs with one seed. Every change is made in four of them, and each pair of changes
together in two. So all runs count towards every change, where one change at a time would need 3.5 times as
many for the same precision. Finished runs are never repeated.
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial, reduce
from pathlib import Path

import numpy as np

from scripts.measuring import print_header, print_row
from scripts.results.screen import GAMES, evaluation, with_interval

CHANGES = (
    "replay=uniform",
    "agent.average_acts=false",
    "agent.shift_each=true agent.shift_share=1 agent.shift_pixels=2",
    "optimizer=adamw optimizer.weight_decay=0.1 agent.lr=1e-3",
    "agent.target.every_steps=250",
    "agent.gamma=0.99 head.v_max=19",
    "agent.epsilon.decay_steps=8000 agent.epsilon.hold_steps=30",
)
# A Hadamard matrix, less its constant column.
ORTHOGONAL = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 3)[:, 1:]


def design(game: str, count: int) -> np.ndarray:
    """Whether each run makes each change. The games differ in it, so no interplay biases them all alike."""
    rng = np.random.default_rng(list(game.encode()))
    return (rng.permutation(ORTHOGONAL, axis=1) * rng.choice([-1, 1], 7))[:, :count] > 0


def ablation(changes: Sequence[str], games: Sequence[str], seed: int, folder: Path, jobs: int) -> None:
    made = np.array([design(game, len(changes)) for game in games])  # [games, runs, changes]
    candidates = [" ".join(np.array(changes)[row]) for own in made for row in own]
    with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        found = pool.map(
            partial(evaluation, seed=seed, folder=folder), candidates, np.repeat(games, 8).tolist()
        )
        scores, normalised = np.array(list(found)).T.reshape(2, len(games), 8)
    print_header("Change", *games, "Gain")
    print_row("Lowest and highest score", *(f"{own.min():,.0f} to {own.max():,.0f}" for own in scores), "")
    for change, is_made in zip(changes, made.transpose(2, 0, 1), strict=True):
        gains = normalised.mean(1, where=is_made) - normalised.mean(1, where=~is_made)
        print_row(f"`{change}`", *(f"{gain:+.2f}" for gain in gains), with_interval(gains))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("changes", nargs="*", default=CHANGES, help="up to seven, each a list of overrides")
    parser.add_argument("--games", nargs="+", default=GAMES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--runs", type=Path, default=Path("runs/screen"))
    options = parser.parse_args()
    if len(options.changes) > 7:
        parser.error("eight runs tell at most seven changes apart")
    ablation(options.changes, options.games, options.seed, options.runs, options.jobs)
