# @package _global_
# Kumar et al. 2020, "Conservative Q-learning for offline reinforcement learning", on QR-DQN, with the settings of
# d3rlpy's reproduction. It learns from env.data.
steps: 12_500_000
num_envs: 1
head: {kind: qr, quantiles: 200, kappa: 1.0}
optimizer: {kind: adam, eps: 3.125e-4}  # 0.01 / 32
agent:
  kind: replay
  lr: 5.0e-5
  gamma: 0.99
  batch_size: 32
  max_grad_norm: null
  cql_alpha: 4.0
  warmup_steps: 0
  update_every_steps: 1  # A step is then an update.
  target: {every_steps: 2_000}
  replay:
    capacity: 1_000_000
    n_step: 1
  epsilon: {start: 1.0, end: 0.01, decay_steps: 0}  # in case it plays games of its own
eval: {epsilon: 0.001}
