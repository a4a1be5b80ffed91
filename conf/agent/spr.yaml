# @package _global_
# Schwarzer et al. 2021, "Data-efficient reinforcement learning with self-predictive representations", with the
# settings of the SPR config that was published with BBF. Its scores are for protocol=noop.
# Departures: the convolutions are unpadded, features are not scaled to [0, 1], the transition model has no
# normalisation, and pictures are rounded to bytes after their brightness is varied.
steps: 100_000
num_envs: 1
network: {dueling: true, noisy: 0.5}
head: {kind: c51, atoms: 51, v_min: -10.0, v_max: 10.0}
backup: {kind: double}
optimizer: {kind: adam, eps: 1.5e-4}
agent:
  kind: replay
  lr: 1.0e-4
  gamma: 0.99
  batch_size: 32
  max_grad_norm: null
  warmup_steps: 2_000
  update_every_steps: 0.5
  shift_share: 1.0
  shift_each: true
  shift_intensity: 0.05
  latent_prediction: {weight: 5.0, steps: 5}
  target: {every_steps: 1}
  replay:
    capacity: 200_000
    n_step: 10
    sampler: {kind: prioritized, alpha: 0.5, beta: 0.5, beta_end: 0.5, beta_steps: 100_000}
  epsilon: {start: 1.0, end: 0.0, decay_steps: 2_001}
eval: {epsilon: 0.001}
