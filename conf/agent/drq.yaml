# @package _global_
# Kostrikov et al. 2021, "Image augmentation is all you need", as DrQ(ε) of Agarwal et al. 2021, with Dopamine's
# settings. Its scores are for protocol=noop.
# Departures: the convolutions are unpadded, and pictures are rounded to bytes after their brightness is varied.
steps: 100_000
num_envs: 1
network: {dueling: true}
backup: {kind: double}
optimizer: {kind: adam, eps: 1.5e-4}
agent:
  kind: replay
  lr: 1.0e-4
  gamma: 0.99
  batch_size: 32
  max_grad_norm: null
  warmup_steps: 1_600
  update_every_steps: 1
  shift_share: 1.0
  shift_each: true
  shift_intensity: 0.05
  target: {every_steps: 1}
  replay:
    capacity: 100_000
    n_step: 10
  epsilon: {start: 1.0, end: 0.01, decay_steps: 5_000}
eval: {epsilon: 0.001}
