# @package _global_
# An Atari game, seen through its 128 bytes of memory: env=ram env.game=boxing
defaults:
  - override /wrappers: ram
  - override /network: mlp

env:
  kind: atari
  game: ???
