# @package _global_
# Q-learning with Q = θ · φ(s, a), and steps normalised by |φ|². The settings are those of tabular.yaml.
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
  lr: 0.5
  lr_decay_steps: 20_000  # the rate is lr / (1 + step / lr_decay_steps)
  lr_least_share: 0.0
  gamma: 0.95
  horizon: 1        # with more steps and a λ above 0, the target is a λ-return
  trace_decay: 0.0  # λ
  epsilon: {start: 1.0, end: 0.3, decay_steps: 200_000}
eval:
  epsilon: 0.0
log:
  every_steps: 4_000
