# @package _global_
defaults:
  - gym
  - _self_

env:
  id: LunarLander-v3
