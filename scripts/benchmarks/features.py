"""What each feature costs on a small task, against the same run without it. Run it on a quiet machine."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import dqn
from dqn.agents.objective import LossTerm
from scripts.measuring import (
    in_new_process,
    print_header,
    print_row,
    steady_speed,
    train_quietly,
    training_speed,
)

ONLY_TRAINING = "eval.episodes=0", "log.clip_steps=0"
FEATURES = {
    "`control` on CartPole": [],
    "With `log.info`": ["log.info=[x]"],
    "With a stack of four": ["wrappers.stack=4"],
    "With prioritized replay": ["replay=prioritized"],
    "With a loss term of your own": [f"agent.loss_terms.small._target_={__spec__.name}.SmallValues"],
    "With `network.memory=gru`": ["network.memory=gru"],
    "With `network.memory=lstm`": ["network.memory=lstm"],
    "With `fast=false`": ["fast=false"],
    "With `network.memory=gru fast=false`": ["network.memory=gru", "fast=false"],
}


class SmallValues(LossTerm):
    def loss(self, batch, prediction):
        return 1e-3 * prediction.q.square().mean(1)


def saved_speeds(seconds: float) -> dict[str, float]:
    """Steps a second of what is done with a saved run."""
    with tempfile.TemporaryDirectory() as folder:
        run = train_quietly("env=cartpole", "steps=30k", *ONLY_TRAINING, run_dir=Path(folder, "run"))
        policy, log = dqn.load(run), Path(folder, "log.parquet")
        observation, _ = policy.make_env().reset(seed=0)

        def evaluate(**keys: int) -> int:
            result = dqn.evaluate(run, **keys)
            return round(result["episodes"] * result["mean_length"])

        def act() -> int:
            policy.act(observation)
            return 1

        uses = {
            "`policy.act`": act,
            "`dqn evaluate`": partial(evaluate, episodes=10),
            "`dqn evaluate --search 50`": partial(evaluate, episodes=1, search=50),
            "`dqn collect`": lambda: dqn.collect(run, log, 20_000, force=True)["steps"],
        }
        speeds = {name: steady_speed(use, seconds) for name, use in uses.items()}
        began = time.perf_counter()
        learner = train_quietly("env=logged", f"env.data={log}", *ONLY_TRAINING, run_dir=Path(folder, "cql"))
        return speeds | {"`cql`, in updates": learner.summary["updates"] / (time.perf_counter() - began)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    print_header("On one thread", "Steps a second")
    for name, overrides in FEATURES.items():
        work = ["env=cartpole", "threads=1", *overrides]
        print_row(name, f"{in_new_process(training_speed, work, options.seconds):,.0f}")
    for name, speed in in_new_process(saved_speeds, options.seconds).items():
        print_row(name, f"{speed:,.0f}")
