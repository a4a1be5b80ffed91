# @package _global_
# This project's default outside Atari: double DQN with n-step returns on standardised observations.
# docs/environments.md has the reasons.
steps: 170_000
num_envs: 32
network: {input: centred, dueling: shared, norm: hidden}
head: {kind: scalar, huber_delta: null}
backup: {kind: double}
agent:
  kind: replay
  lr: 2.0e-3
  lr_decay_steps: 40_000
  average_updates: 200
  gamma: 0.99
  batch_size: 256
  max_grad_norm: 10.0
  warmup_steps: 12_000
  warmup_max_steps: 100_000
  update_every_steps: 16
  target: {every_steps: 400}
  replay:
    capacity: 200_000
    n_step: 5
    cut_at_random: true
  epsilon: {start: 1.0, end: 0.04, decay_steps: 20_000, hold_steps: 100, hold_share: 0.5}
eval: {epsilon: 0.0}
log: {every_steps: 2_000}
when:
  env.kind=gym: {agent: {return_span: 40.0}}
  env.data: {agent: {cql_alpha: 0.1}}  # From logs alone, it would trust actions that it has never seen.
