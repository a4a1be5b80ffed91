"""Steps a second and replay memory of `agent=dqn` beside Stable-Baselines3's DQN, on identical work.

Both sides: the Nature CNN, batch 32, Adam, one update per 4 steps, a target sync every 1,000, ε = 0.01, and
the no-op protocol. They take turns, each in a new process. Run it on a quiet machine.
"""

import argparse
import time
from collections import deque
from statistics import median
from typing import Any

from measuring import build, collect, in_new_process, print_header, print_row, resident_bytes, training_speed

WARMUP_STEPS = 8000  # ours only: enough that most sampled frames have to be decompressed
PEER_WARMUP_STEPS = 400
LOG_EVERY_STEPS = 200


def peer(game: str, num_envs: int, device: str, warmup_steps: int, first_epsilon: float = 0.01) -> Any:
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    settings = {"frameskip": 1, "repeat_action_probability": 0.0}
    envs = make_atari_env(f"ALE/{game.title().replace('_', '')}-v5", num_envs, seed=0, env_kwargs=settings)
    return DQN(
        "CnnPolicy",
        VecFrameStack(envs, 4),
        buffer_size=100_000,
        learning_starts=warmup_steps,
        train_freq=max(4 // num_envs, 1),
        gradient_steps=max(num_envs // 4, 1),
        target_update_interval=1000,
        exploration_initial_eps=first_epsilon,
        exploration_final_eps=0.01,
        device=device,
    )


def peer_speed(game: str, num_envs: int, steps: int, device: str) -> float:
    model = peer(game, num_envs, device, PEER_WARMUP_STEPS)
    model.learn(PEER_WARMUP_STEPS + 40)
    began, first = time.perf_counter(), model.num_timesteps
    model.learn(steps, reset_num_timesteps=False)
    return (model.num_timesteps - first) / (time.perf_counter() - began)


def our_speed(game: str, steps: int, device: str) -> float:
    start = WARMUP_STEPS + LOG_EVERY_STEPS
    work = [f"env={game}", "agent=dqn", "protocol=noop", f"device={device}", "agent.epsilon.decay_steps=0"]
    budget = [
        f"agent.warmup_steps={WARMUP_STEPS}",
        f"steps={start + steps}",
        f"log.every_steps={LOG_EVERY_STEPS}",
    ]
    return training_speed([*work, *budget], start)


def peer_memory(game: str) -> float:
    model = peer(game, 8, "cpu", warmup_steps=10**9)
    model.learn(800)
    before = resident_bytes()
    model.learn(4000, reset_num_timesteps=False)
    return (resident_bytes() - before) / 4000


def our_memory(game: str, transitions: int) -> float:
    envs, agent = build(f"env={game}", "agent=dqn", "agent.warmup_steps=1M")
    deque(collect(envs, agent, WARMUP_STEPS), maxlen=0)
    before = resident_bytes()
    deque(collect(envs, agent, WARMUP_STEPS + transitions), maxlen=0)
    envs.close()
    return (resident_bytes() - before) / transitions


def compare_speed(games: list[str], rounds: int, steps: int, device: str) -> None:
    print_header("Game", "dqn", "SB3, 1 environment", "SB3, 8 environments", "Ratio of medians")
    for game in games:
        turns = [
            [
                in_new_process(our_speed, game, 2 * steps, device),
                *(in_new_process(peer_speed, game, num_envs, steps, device) for num_envs in (1, 8)),
            ]
            for _ in range(rounds)
        ]
        ours, *theirs = sides = list(zip(*turns, strict=True))
        cells = [", ".join(f"{speed:.0f}" for speed in side) for side in sides]
        print_row(game, *cells, f"{median(ours) / max(map(median, theirs)):.2f}x")


def compare_memory(games: list[str], transitions: int) -> None:
    print_header("Game", "dqn, bytes a transition", "SB3")
    for game in games:
        ours, theirs = in_new_process(our_memory, game, transitions), in_new_process(peer_memory, game)
        print_row(game, f"{ours:,.0f}", f"{theirs:,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--games", nargs="+", help="(default: mixed ones for speed, the busiest for memory)")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument(
        "--steps", type=int, default=800, help="timed in each of the peer's turns; ours take twice that"
    )
    parser.add_argument("--transitions", type=int, default=27_000)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.only != "memory":
        compare_speed(
            options.games or ["breakout", "seaquest", "up_n_down"],
            options.rounds,
            options.steps,
            options.device,
        )
    if options.only != "speed":
        compare_memory(
            options.games or ["breakout", "up_n_down", "journey_escape", "yars_revenge"], options.transitions
        )
