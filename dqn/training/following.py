"""What every rank but the first does: it steps and saves when rank 0 says so, and reports its games."""

from pathlib import Path
from typing import Any

from dqn.agents.agent import Agent
from dqn.envs.environments import Environments, Game
from dqn.errors import UserError
from dqn.logs.logged_play import LoggedPlay
from dqn.ranks.ranks import Ranks
from dqn.runs.checkpoint import save_share
from dqn.runs.folder import Run
from dqn.training.loop import learn
from dqn.training.restoring import play_state
from dqn.training.signals import StopRequest

STEP, SAVE, STOP = "step", "save", "stop"


def order(ranks: Ranks, command: str, stop: StopRequest) -> list[Game]:
    """Rank 0's side. Returns the games that the others have just finished, and takes on their signals."""
    games = []
    for signal_number, finished in ranks.exchange(command)[1:]:
        games += [Game(*game) for game in finished]
        if signal_number:
            stop.receive(signal_number)
    return games


def saved_by_others(ranks: Ranks, run: Run) -> list[Path]:
    """Waits until they have carried out the order to save, and returns their files."""
    return [run.checkpoint_file.with_name(name) for names in ranks.exchange([]) for name in names]


def follow(ranks: Ranks, run: Run, envs: Environments | LoggedPlay, agent: Agent, stop: StopRequest) -> None:
    steps, games, has_seen_folder = learn(envs, agent), list[Any](), False
    while (command := ranks.exchange([stop.signal_number, games])[0]) != STOP:
        if not (has_seen_folder := has_seen_folder or run.exists):
            raise UserError(
                f"it cannot see {run.path}. Put run_dir on a disk that all of the machines share."
            )
        games = next(steps)[1] if command == STEP else []
        if command == SAVE:
            files = save_share(run, ranks.place.index, agent.steps, play_state(envs, agent))
            ranks.exchange([file.name for file in files])
