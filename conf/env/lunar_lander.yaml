# @package _global_
defaults:
  - gym
  - _self_

steps: 400_000
env:
  id: LunarLander-v3
