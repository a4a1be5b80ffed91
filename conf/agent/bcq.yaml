# @package _global_
# Fujimoto et al. 2019, "Benchmarking batch deep reinforcement learning algorithms": discrete BCQ, with the settings of
# d3rlpy's reproduction, which has quantiles where the paper has one value. It learns from env.data.
steps: 12_500_000
num_envs: 1
network: {bcq_threshold: 0.3}
head: {kind: qr, quantiles: 200, kappa: 1.0}
backup: {kind: double}
optimizer: {kind: adam, eps: 3.125e-4}  # 0.01 / 32
agent:
  kind: replay
  lr: 5.0e-5
  gamma: 0.99
  batch_size: 32
  max_grad_norm: null
  warmup_steps: 0
  update_every_steps: 1  # A step is then an update.
  target: {every_steps: 2_000}
  replay:
    capacity: 1_000_000
    n_step: 1
  epsilon: {start: 1.0, end: 0.01, decay_steps: 0}  # in case it plays games of its own
eval: {epsilon: 0.001}
