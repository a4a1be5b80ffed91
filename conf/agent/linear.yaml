# @package _global_
# Q-learning with Q = θ · φ(s, a), and steps normalised by |φ|².
defaults:
  - override /head: null
  - override /backup: null
  - override /optimizer: null
  - override /replay: null
  - override /features: auto

steps: 400_000
num_envs: 16
network: null
agent:
  kind: linear
  lr: 0.1
  lr_decay_steps: 100_000  # the rate is lr / (1 + step / lr_decay_steps)
  gamma: 0.95
  epsilon: {start: 1.0, end: 0.05, decay_steps: 100_000}
log:
  every_steps: 4_000
