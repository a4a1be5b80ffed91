# @package _global_
defaults:
  - gym
  - _self_

steps: 350_000
env:
  id: LunarLander-v3
