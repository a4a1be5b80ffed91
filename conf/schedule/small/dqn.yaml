# @package _global_
# The papers' schedules suit 200M frames of Atari. On any other environment, a built-in recipe takes these.
steps: 100_000
num_envs: 8
agent:
  lr: 1.0e-3
  batch_size: 64
  warmup_steps: 1_000
  update_every_steps: 4
  target:
    every_steps: 500
  replay:
    capacity: 100_000
  epsilon:
    decay_steps: 20_000
