"""sb3-contrib's recurrent PPO, with its zoo's settings for CartPole without velocities.

Its layers have 64 units, as our dense ones do, and its observations are normalised, as ours are.
"""

import time

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization

STEPS = 100_000


def curve(env_id: str, seed: int, every_steps: int, episodes: int) -> list[tuple[int, float, float]]:
    """The step, the processor seconds of training so far, and the mean score of each evaluation."""
    torch.set_num_threads(1)
    envs = VecNormalize(make_vec_env(env_id, 8, seed), gamma=0.98)
    tests = VecNormalize(make_vec_env(env_id, episodes, seed + 1000), training=False, norm_reward=False)
    layers = {"net_arch": {"pi": [64], "vf": [64]}, "lstm_hidden_size": 64, "activation_fn": torch.nn.ReLU}
    settings = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
    falling = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    model = RecurrentPPO(
        "MlpLstmPolicy",
        envs,
        policy_kwargs=layers | {"ortho_init": False},
        seed=seed,
        device="cpu",
        **settings,
        **falling,
    )
    points = []

    class Scoring(BaseCallback):
        origin = time.process_time()

        def _on_step(self) -> bool:
            if not self.num_timesteps % every_steps:
                seconds = time.process_time() - self.origin
                sync_envs_normalization(envs, tests)
                points.append(
                    (self.num_timesteps, seconds, float(evaluate_policy(model, tests, episodes)[0]))
                )
                self.origin = time.process_time() - seconds
            return True

    model.learn(STEPS, Scoring())
    return points
