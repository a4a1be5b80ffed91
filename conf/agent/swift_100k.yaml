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
head: {kind: hl_gauss, atoms: 61, v_min: -5.0, v_max: 19.0, spread: 0.75}
optimizer: {kind: adamw, eps: 1.0e-8, weight_decay: 0.1}
agent:
  kind: replay
  lr: 1.0e-3
  lr_decay_steps: 200_000
  lr_least_share: 0.25
  average_updates: 100
  average_acts: false
  shift_share: 0.75
  shift_pixels: 3
  gamma: 0.99
  gamma_start: 0.97
  gamma_steps: 40_000
  batch_size: 64
  max_grad_norm: 10.0
  warmup_steps: 2_000
  update_every_steps: 8
  target: {every_steps: 200}
  replay:
    capacity: 100_000
    n_step: 10
    n_step_end: 4
    n_step_decay_steps: 70_000
  epsilon: {start: 1.0, end: 0.005, decay_steps: 8_000, hold_steps: 30}
eval: {epsilon: 0.001}
when:
  # While γ moves, a constant in the rewards would change what is learned.
  env.kind=gym: {network: {input: motion}, agent: {gamma_start: null}}
