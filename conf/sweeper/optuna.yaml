# @package _global_
# Searches for the best evaluation score: -m sweeper=optuna name=search 'agent.lr=tag(log,interval(1e-4,1e-2))'
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    direction: maximize
    n_trials: 20   # in all: repeating the command runs only those that are missing
    n_jobs: 1      # trials at once, with a parallel launcher
    max_failure_rate: 1.0
    storage: null  # null is runs/NAME/optuna.db
    study_name: dqn
