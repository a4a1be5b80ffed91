"""Stable-Baselines3 and sb3-contrib, set to the work of our recipes."""

import time
from functools import partial
from typing import Any

import torch
from sb3_contrib import QRDQN
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

from scripts.measuring import Job, resident_bytes, steady_speed

WARMUP_STEPS = 400
ALGORITHMS: dict[str, Any] = {"dqn": DQN, "qr": partial(QRDQN, policy_kwargs={"n_quantiles": 201})}


def atari(game: str, num_envs: int, processes: bool = False, **wrappers: bool) -> VecFrameStack:
    envs = make_atari_env(
        f"ale_py:ALE/{game.title().replace('_', '')}-v5",
        num_envs,
        seed=0,
        env_kwargs={"frameskip": 1, "repeat_action_probability": 0.0},
        wrapper_kwargs=wrappers,
        vec_env_cls=SubprocVecEnv if processes else DummyVecEnv,
    )
    return VecFrameStack(envs, 4)


def settings_for(envs: Any, **changes: Any) -> dict[str, Any]:
    return {
        "buffer_size": 100_000,
        "learning_starts": WARMUP_STEPS,
        "train_freq": max(4 // envs.num_envs, 1),
        "gradient_steps": max(envs.num_envs // 4, 1),
        "target_update_interval": 1000,
        "exploration_initial_eps": 0.01,
        "exploration_final_eps": 0.01,
        "device": "cpu",
    } | changes


def make_model(envs: Any, recipe: str = "dqn", policy: str = "CnnPolicy", **changes: Any) -> Any:
    return ALGORITHMS[recipe](policy, envs, **settings_for(envs, **changes))


def training_speed(model: Any, seconds: float, stride: int = 96) -> float:
    model.learn(WARMUP_STEPS + 80)

    def advance() -> int:
        before = model.num_timesteps
        return model.learn(stride, reset_num_timesteps=False).num_timesteps - before

    return steady_speed(advance, seconds)


def atari_speed(job: Job, num_envs: int, processes: bool = False) -> float:
    return training_speed(
        make_model(atari(job.game, num_envs, processes), job.recipe, device=job.device), job.seconds
    )


def cartpole_speed(job: Job, threads: int) -> float:
    """The library's own defaults: two layers of 64, batch 32, an update per 4 steps."""
    torch.set_num_threads(threads)
    envs = make_vec_env("CartPole-v1", 8, seed=0)
    return training_speed(make_model(envs, policy="MlpPolicy", device=job.device), job.seconds, stride=4000)


def evaluation_speed(job: Job, games: int, num_envs: int, processes: bool = False) -> float:
    envs = atari(job.game, num_envs, processes, terminal_on_life_loss=False, clip_reward=False)
    model = make_model(envs, buffer_size=num_envs, device=job.device)
    model.exploration_rate = 0.01
    began = time.perf_counter()
    _, frames = evaluate_policy(model, envs, games, deterministic=False, return_episode_rewards=True)
    return sum(frames) / 4 / (time.perf_counter() - began)


def replay_bytes(game: str) -> float:
    model = make_model(atari(game, 8), learning_starts=10**9)
    model.learn(800)
    before = resident_bytes()
    model.learn(4000, reset_num_timesteps=False)
    return (resident_bytes() - before) / 4000
