"""Returns over a rollout."""

import numpy as np


def lambda_returns(
    reward: np.ndarray, discount: np.ndarray, next_value: np.ndarray, ended: np.ndarray, trace_decay: float
) -> np.ndarray:
    """Peng's Q(λ): G = r + γ ((1 - λ) max Q(s') + λ G'). All arrays are [time, environments]."""
    returns = np.empty_like(reward)
    following = next_value[-1]
    for t in reversed(range(len(reward))):
        trace = trace_decay * ~ended[t]
        following = returns[t] = reward[t] + discount[t] * ((1 - trace) * next_value[t] + trace * following)
    return returns
