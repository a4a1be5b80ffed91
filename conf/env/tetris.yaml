# @package _global_
defaults:
  - gym
  - _self_
  - override /agent: lambda_pi

env:
  id: dqn/Tetris-v0
