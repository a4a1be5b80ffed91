# @package _global_
# Gallici et al. 2025, "Simplifying deep temporal difference learning", with the settings of purejaxql.
# Its scores are for protocol=noop. Departure: a time-out bootstraps from the game's last frame.
defaults:
  - override /head: squared
  - override /backup: null
  - override /optimizer: radam
  - override /replay: null

steps: 50_000_000
num_envs: 128
network:
  norm: layer
  init: he
agent:
  kind: rollout
  lr: 2.5e-4
  lr_decay_steps: null
  lr_least_share: 0.0
  gamma: 0.99
  batch_size: 128
  max_grad_norm: 10.0
  average_updates: null
  shift_share: 0.0
  shift_pixels: 4
  trace_decay: 0.65  # λ
  horizon: 32        # steps of each environment in a rollout
  epochs: 2
  epsilon:
    start: 1.0
    end: 0.001
    decay_steps: 5_000_000
eval:
  epsilon: 0.0
