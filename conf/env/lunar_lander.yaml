# @package _global_
defaults:
  - gym
  - _self_

steps: 330_000
env:
  id: LunarLander-v3
