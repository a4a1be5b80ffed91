# @package _global_
# Logged play, and no environment: env=logged env.data=games.csv. With env.id, that environment scores the policy.
defaults:
  - gym
  - _self_
  - override /agent: cql

env:
  id: null
  data: ???
