# @package _global_
defaults: [/schedule/small/dqn]
