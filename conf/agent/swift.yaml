# @package _global_
# This project's default on Atari: a small DQN that learns in minutes on a CPU. docs/swift.md has the reasons.
steps: 500_000
num_envs: 16
precision: auto
network:
  # A third of the Nature CNN's arithmetic. Its layers cover every row and column of 84x84.
  torso: {kind: cnn, layers: [[32, 4, 4], [48, 3, 2], [48, 4, 2]]}  # channels, kernel, stride
  hidden: 256
  input: motion
  dueling: shared
  norm: hidden
head: {kind: hl_gauss, atoms: 61, v_min: -5.0, v_max: 10.0, spread: 0.75}
agent:
  kind: replay
  lr: 5.0e-4
  lr_decay_steps: 200_000
  lr_least_share: 0.25
  average_updates: 100
  shift_share: 0.33
  gamma: 0.97
  batch_size: 64
  max_grad_norm: 10.0
  warmup_steps: 4_000
  update_every_steps: 16
  target: {every_steps: 1_000}
  replay:
    capacity: 200_000
    n_step: 8
    n_step_end: 3
    n_step_decay_steps: 300_000
    sampler: {kind: prioritized, alpha: 0.6, beta: 0.4, beta_end: 1.0, beta_steps: 50_000_000}
  epsilon: {start: 1.0, end: 0.005, decay_steps: 20_000}
when:
  env.kind=gym: {network: {input: motion}}
  env.data: {agent: {cql_alpha: 0.3}}  # From logs alone, it would trust actions that it has never seen.
