# @package _global_
defaults: [/support/small/c51]
