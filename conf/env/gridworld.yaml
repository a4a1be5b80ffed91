# @package _global_
defaults:
  - gym
  - _self_
  - override /agent: tabular

env:
  id: dqn/Gridworld-v0
  kwargs:
    # . is floor, # a wall, S a start, and a number an exit that pays it. A slash also ends a row.
    layout: |
      . . . +1
      . # . -1
      S . . .
    noise: 0.2  # the chance that a move slips sideways
    living_reward: 0.0
