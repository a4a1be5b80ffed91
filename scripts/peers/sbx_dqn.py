"""SBX, which is Stable-Baselines3 in JAX, set to the work of `dqn` on CartPole."""

from sbx import DQN
from stable_baselines3.common.env_util import make_vec_env

from scripts.measuring import Job
from scripts.peers.sb3 import settings_for, training_speed


def cartpole_speed(job: Job, num_envs: int) -> float:
    """Two layers of 64, batch 32, an update per 4 steps. Its compiling is over before the timing starts."""
    envs = make_vec_env("CartPole-v1", num_envs, seed=0)
    model = DQN("MlpPolicy", envs, **settings_for(envs, policy_kwargs={"net_arch": [64, 64]}))
    return training_speed(model, job.seconds, stride=4000)
