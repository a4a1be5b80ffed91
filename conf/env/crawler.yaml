# @package _global_
defaults:
  - gym
  - _self_
  - override /agent: tabular

env:
  id: dqn/Crawler-v0
  kwargs:
    shoulder_positions: 9
    elbow_positions: 13
