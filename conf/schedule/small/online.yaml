# @package _global_
steps: 100_000
agent:
  lr: 1.0e-3
  epsilon:
    decay_steps: 20_000
