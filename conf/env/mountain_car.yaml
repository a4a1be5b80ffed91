# @package _global_
defaults:
  - gym
  - _self_

env:
  id: MountainCar-v0
