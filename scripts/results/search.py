"""Score against simulations, and the time a move: the tables and the picture of docs/search.md.

    python -m scripts.results.search --games breakout --simulations 0 50

It trains `swift` for 250,000 steps on each game, and plays ten sticky games with each count of simulations,
on one core. That takes over an hour in all. Finished runs and scores are never made again.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import dqn
from dqn.agents.classic.rules import optimal_values
from dqn.config.compose import compose
from dqn.evaluation.searching import Search, searching_player
from scripts.measuring import on_one_core, print_header, print_row, train_quietly

GAMES = ("breakout", "ms_pacman", "seaquest", "space_invaders")
EPISODES, SEED = 10, 2
GRID_GAMMA = 0.9


def scored(game: str, simulations: int, folder: Path) -> dict:
    path = folder / f"{game}_{simulations}.json"
    if not path.exists():
        keys = [f"env={game}", "steps=250k", "threads=1", "trainer=lean", "log.clip_steps=0"]
        run, began = train_quietly(*keys, run_dir=folder / game), time.process_time()
        result = dqn.evaluate(run, EPISODES, SEED, search=simulations)
        seconds = (time.process_time() - began) / (EPISODES * result["mean_length"])
        path.write_text(json.dumps(result | {"seconds_a_move": seconds}))
    return json.loads(path.read_text())


def gridworld_regrets(simulations: int) -> np.ndarray:
    """For each state, the value that is lost by the move that search picks, when Q is random."""
    task, rng = compose(["env=gridworld"]).experiment, np.random.default_rng(SEED)
    envs, env = task.make_envs(1, rng, 1), task.make_env()
    dynamics, mask = envs.dynamics(), np.ones((1, 4), bool)
    optimal, poor = optimal_values(dynamics, GRID_GAMMA), 0.3 * rng.random(dynamics.shape)
    search, first = Search(simulations, GRID_GAMMA), np.ones(1, bool)
    player = searching_player(
        search, task, envs.spaces, lambda x: poor[x[:, 0].astype(int)], [env], first, 0, rng
    )
    env.reset(seed=SEED)
    regrets = []
    for state in dynamics.reachable():
        env.unwrapped.state = state
        regrets.append(optimal[state].max() - optimal[state, player(np.float32([[state]]), mask, first)[0]])
    return np.array(regrets)


def draw(results: dict[str, dict[int, dict]], path: Path) -> None:
    figure = Figure((2.6 * len(results), 2.6), layout="constrained")
    for axes, (game, by_count) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        returns = np.array([result["returns"] for result in by_count.values()])
        axes.plot(list(by_count), returns, ".", color="C0", alpha=0.3)
        axes.plot(list(by_count), returns.mean(1), "o-", color="C0")
        axes.set(title=game, xlabel="Simulations a move", ylim=0, xticks=list(by_count))
    figure.axes[0].set_ylabel("Score, with sticky actions")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--games", nargs="*", default=GAMES)
    parser.add_argument("--simulations", nargs="+", type=int, default=[0, 5, 15, 50])
    parser.add_argument("--gridworld", nargs="*", type=int, default=[], metavar="N", help="simulations there")
    parser.add_argument("--runs", type=Path, default=Path("runs/search"))
    options = parser.parse_args()
    with on_one_core():
        found = {
            game: {n: scored(game, n, options.runs) for n in options.simulations} for game in options.games
        }
    print_header("Game", "Simulations", "Mean score", "Standard error", "Milliseconds a move")
    for name, scores in found.items():
        for count, score in scores.items():
            error = np.std(score["returns"], ddof=1) / EPISODES**0.5
            print_row(
                name, count, f"{score['mean']:,.0f}", f"{error:,.0f}", f"{1000 * score['seconds_a_move']:.1f}"
            )
    if found:
        draw(found, options.runs / "ladder_search.png")
    for count in options.gridworld:
        lost = gridworld_regrets(count)
        wrong = f"{(lost > 1e-9).sum()} of {len(lost)} moves are wrong"
        print(f"Gridworld, {count:,} simulations: {wrong}, by up to {lost.max():.3f}")
