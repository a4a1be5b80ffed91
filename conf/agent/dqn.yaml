# @package _global_
# DQN (Mnih et al. 2015, "Human-level control through deep reinforcement learning") with the settings that
# Stable-Baselines3's zoo and CleanRL use. For the paper's own, see nature.yaml.
# Departures from those two: ε starts to fall after warm-up, and nothing presses FIRE for the agent.
steps: 10_000_000
num_envs: 8
agent:
  kind: replay
  lr: 1.0e-4
  lr_decay_steps: null  # or T, for a rate of lr / (1 + step / T)
  lr_least_share: 0.0  # the share of lr at which that fall stops
  gamma: 0.99
  batch_size: 32
  max_grad_norm: 10.0
  average_updates: null  # or N, to act with an average of the weights over about N updates
  shift_share: 0.0  # of batches, whose pictures are moved at random
  shift_pixels: 4
  warmup_steps: 80_000
  update_every_steps: 4
  target:
    every_steps: 1_000
    tau: 1.0  # 1 copies the online network; less is Polyak averaging
  replay:
    capacity: 1_000_000
    n_step: 1
    n_step_end: null  # or a smaller n, to which it falls over n_step_decay_steps
    n_step_decay_steps: 250_000
    cut_at_random: false  # true ends an n-step sum before a random action
  epsilon:
    start: 1.0
    end: 0.01
    decay_steps: 1_000_000  # counted from the end of warm-up
