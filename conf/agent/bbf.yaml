# @package _global_
# Schwarzer et al. 2023, "Bigger, better, faster: human-level Atari with human-level efficiency", with the settings
# of its published code: two updates a step, where the headline result has eight. Its scores are for protocol=noop.
# Departures: features are not scaled to [0, 1], weight decay covers biases too, the transition model is never
# reset, a reset clears all of Adam's moments, and pictures are rounded to bytes after their brightness is varied.
steps: 100_000
num_envs: 1
network:
  torso: {kind: impala, widths: [64, 128, 128], pool: null}
  hidden: 2_048
  dueling: true
head: {kind: c51, atoms: 51, v_min: -10.0, v_max: 10.0}
backup: {kind: double}
optimizer: {kind: adamw, eps: 1.5e-4, weight_decay: 0.1}
agent:
  kind: replay
  lr: 1.0e-4
  gamma: 0.997
  gamma_start: 0.97
  gamma_steps: 5_000  # 10,000 updates after each reset
  batch_size: 32
  max_grad_norm: null
  warmup_steps: 2_000
  update_every_steps: 0.5
  average_updates: 200  # It acts with the same moving average as the target is.
  shift_share: 1.0
  shift_each: true
  shift_intensity: 0.05
  latent_prediction: {weight: 5.0, steps: 5}
  resets: {every_steps: 20_000, until_step: 80_000, keep: 0.5}  # 40,000 updates
  target: {every_steps: 1, tau: 0.009975}  # 0.005 for each of two updates
  replay:
    capacity: 200_000
    n_step: 10
    n_step_end: 3
    n_step_decay_steps: 5_000
    n_step_geometric: true
    sampler: {kind: prioritized, alpha: 0.5, beta: 0.5, beta_end: 0.5, beta_steps: 100_000}
  epsilon: {start: 1.0, end: 0.0, decay_steps: 2_001}
eval: {epsilon: 0.001}
