"""Screens changes to the default Atari agent: eight games, 100,000 steps, paired seeds, one aggregate.

    python -m scripts.results.screen replay=uniform "agent.gamma=0.99 agent.lr=1e-3"

Each argument is one candidate. `noise` is the baseline again on other seeds, so its row shows what chance
alone gives. The protocol is Atari-100k's, with 20 games of evaluation. A game takes two to three minutes of
one core, and finished runs are never repeated.
"""

import argparse
from pathlib import Path

import numpy as np

from scripts.measuring import print_header, print_row, train_quietly
from scripts.suite.run import folder_name

# Published agents score between a sixth of a human and twice that on these, which is where an IQM is decided.
GAMES = ("breakout", "pong", "boxing", "assault", "bank_heist", "kung_fu_master", "gopher", "ms_pacman")
KEYS = ("steps=100k", "protocol=noop", "trainer=lean", "eval.episodes=20", "eval.epsilon=0.001", "threads=1")
NOISE, NOISE_SEED_OFFSET = "noise", 1000
EARLY_GAMES, DROP_BELOW = 4, -0.1
RESAMPLES = 10_000


def evaluation(candidate: str, game: str, seed: int, folder: Path) -> tuple[float, float]:
    """The score, and its human-normalised one through asinh, so that no superhuman game decides the mean."""
    overrides = [] if candidate == NOISE else candidate.split()
    seed += NOISE_SEED_OFFSET * (candidate == NOISE)
    path = folder / folder_name(",".join(overrides) or "baseline") / f"{game}_{seed}"
    keys = [f"env={game}", f"seed={seed}", "log.clip_steps=0", *KEYS, *overrides]
    result = train_quietly(*keys, run_dir=path).summary["eval"]
    return result["mean"], float(np.arcsinh(2 * result["human_normalized"]) / 2)


def with_interval(gains: np.ndarray) -> str:
    """Their mean, with its 95% bootstrap interval."""
    means = np.random.default_rng(0).choice(gains, (RESAMPLES, len(gains))).mean(1)
    low, high = np.quantile(means, [0.025, 0.975])
    return f"{gains.mean():+.2f} ({low:+.2f} to {high:+.2f})"


def screen(candidate: str, seeds: list[int], folder: Path) -> None:
    """Prints each game's score, and the mean paired gain with a 95% interval over the games."""
    gains, cells = [], []
    for game in GAMES:
        if len(gains) == EARLY_GAMES and np.mean(gains) < DROP_BELOW and candidate != NOISE:
            break
        ours, base = (
            np.mean([evaluation(c, game, seed, folder) for seed in seeds], 0) for c in (candidate, "")
        )
        gains.append(ours[1] - base[1])
        cells.append(f"{ours[0]:,.1f}")
    cells += ["dropped"] * (len(GAMES) - len(cells))
    print_row(candidate or "baseline", *cells, with_interval(np.array(gains)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("candidates", nargs="*", help="overrides, set apart by spaces")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--runs", type=Path, default=Path("runs/screen"))
    options = parser.parse_args()
    print_header("Candidate", *GAMES, "Gain")
    for each in ("", NOISE, *options.candidates):
        screen(each, options.seeds, options.runs)
