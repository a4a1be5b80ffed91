# @package _global_
# Outside Atari rewards are not clipped: one a step sums to 100.
head:
  v_min: -100.0
  v_max: 100.0
  atoms: 101
