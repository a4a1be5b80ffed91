# @package _global_
# Jobs side by side on this machine, each with its share of the cores, memory and GPUs.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1  # at once; -1 is one for each core
    batch_size: 1
