# @package _global_
# This project's default on Atari: a small DQN that learns in minutes on a CPU. docs/swift.md has the reasons.
defaults:
  - dqn
  - _self_
  - override /network: swift
  - override /head: hl_gauss
  - override /replay: prioritized

steps: 500_000
num_envs: 16
precision: auto
network:
  input: motion
  dueling: shared
  norm: hidden
agent:
  lr: 5.0e-4
  lr_decay_steps: 200_000
  lr_least_share: 0.25
  gamma: 0.97
  batch_size: 64
  average_updates: 100
  shift_share: 0.33
  warmup_steps: 4_000
  update_every_steps: 16
  target:
    every_steps: 1_000
  replay:
    capacity: 200_000
    n_step: 8
    n_step_end: 3
    n_step_decay_steps: 300_000
  epsilon:
    end: 0.005
    decay_steps: 20_000
eval:
  every_steps: null
