# @package _global_
# A Slurm job for each run. At its time limit a job saves, is requeued, and continues.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: dqn
    partition: null
    timeout_min: 240
    signal_delay_s: 120   # how long before the limit the job is told to save
    max_num_timeout: 100  # requeues
    nodes: 1
    tasks_per_node: 1     # With more than one task in all, each is a rank, and `ranks` must be their number.
    cpus_per_task: 2
    mem_gb: 6
    gpus_per_node: null
