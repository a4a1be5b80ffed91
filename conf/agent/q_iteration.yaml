# @package _global_
# Q-iteration (Bellman 1957): sweeps over a known table of transitions, one for each step.
defaults:
  - override /head: null
  - override /backup: null
  - override /optimizer: null
  - override /replay: null

steps: 2_000
num_envs: 1
network: null
agent:
  kind: q_iteration
  gamma: 0.95
  epsilon: {start: 0.0, end: 0.0, decay_steps: 0}
eval:
  epsilon: 0.0
log:
  every_steps: 5
