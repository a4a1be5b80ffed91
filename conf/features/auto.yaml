# @package agent.features
# Hand-made features for Tetris and Breakout, one_hot for discrete observations, and otherwise raw.
kind: auto
