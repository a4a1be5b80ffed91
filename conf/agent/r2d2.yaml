# @package _global_
# Kapturowski et al. 2019, "Recurrent experience replay in distributed reinforcement learning": its learner, with
# the settings of Acme and SEED RL.
# Departures: one process acts, with one falling ε for the paper's 256 fixed ones, and learns from each step about
# four times. Replay holds a million steps. The LSTM is not told the last reward, which a deployed policy would lack, and
# its input also goes straight to the head. A sequence runs on into the next game, from a blank state.
steps: 50_000_000
num_envs: 32
wrappers: {clip_reward: false}
network: {dueling: true, memory: lstm}
head: {kind: rescaled, huber_delta: null, eps: 1.0e-3}
backup: {kind: double}
optimizer: {kind: adam, eps: 1.0e-3}
agent:
  kind: replay
  lr: 1.0e-4
  gamma: 0.997
  batch_size: 5_120  # 64 sequences
  max_grad_norm: 40.0
  warmup_steps: 50_000
  update_every_steps: 1_280
  target: {every_steps: 3_200_000}  # 2,500 updates
  replay:
    capacity: 1_000_000
    n_step: 5
    sequence: {steps: 80, burn_in_steps: 40, every_steps: 40, max_share: 0.9}
    sampler: {kind: prioritized, alpha: 0.9, beta: 0.6, beta_end: 0.6, beta_steps: 50_000_000}
  epsilon: {start: 1.0, end: 0.01, decay_steps: 1_000_000}
eval: {epsilon: 0.001}
