# @package _global_
# `swift` for the Atari-100k benchmark, where frames are scarcer than time. Its scores are for protocol=noop.
steps: 100_000
num_envs: 16
network:
  torso: {kind: cnn, layers: [[32, 4, 4], [48, 3, 2], [48, 4, 2]]}  # channels, kernel, stride
  hidden: 256
  input: motion
  dueling: shared
  norm: hidden
head: {kind: hl_gauss, atoms: 61, v_min: -5.0, v_max: 10.0, spread: 0.75}
optimizer: {kind: adamw, eps: 1.0e-8, weight_decay: 0.1}
agent:
  kind: replay
  lr: 1.0e-3
  lr_decay_steps: 200_000
  lr_least_share: 0.25
  average_updates: 100
  average_acts: false
  shift_share: 0.5
  gamma: 0.97
  batch_size: 64
  max_grad_norm: 10.0
  warmup_steps: 4_000
  update_every_steps: 12
  target: {every_steps: 500}
  replay:
    capacity: 100_000
    n_step: 8
    n_step_end: 3
    n_step_decay_steps: 300_000
    sampler: {kind: prioritized, alpha: 0.6, beta: 0.4, beta_end: 1.0, beta_steps: 50_000_000}
  epsilon: {start: 1.0, end: 0.005, decay_steps: 20_000}
eval: {epsilon: 0.001}
when:
  env.kind=gym: {network: {input: motion}}
