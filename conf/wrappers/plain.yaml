# Observations and rewards as the environment gives them.
custom: {}
action_bins: null  # values for each dimension of a continuous action; null is 3
stack: null
clip_reward: false
