# @package agent.features
kind: one_hot
bins: 10  # for each continuous number
