# @package _global_
steps: 500_000
num_envs: 32
agent:
  lr: 1.0e-3
  epsilon:
    decay_steps: 100_000
