"""Aggregate scores with stratified bootstrap intervals (Agarwal et al. 2021).

Scores come as a list with an array for each task, whose last axis holds its runs. Tasks may differ in their
count of runs, and each weighs the same.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Scores = Sequence[np.ndarray]
Statistic = Callable[..., np.ndarray]

RESAMPLES = 2000
CONFIDENCE = 0.95


class Interval(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean(scores: Scores) -> np.ndarray:
    return np.mean([task.mean(-1) for task in scores], axis=0)


def median(scores: Scores) -> np.ndarray:
    """Of the tasks' means."""
    return np.median([task.mean(-1) for task in scores], axis=0)


def iqm(scores: Scores) -> np.ndarray:
    """The mean of the middle half of all runs."""
    pooled = np.concatenate(scores, axis=-1)
    weights = np.concatenate([np.full(task.shape[-1], 1 / task.shape[-1] / len(scores)) for task in scores])
    order, cut = pooled.argsort(-1), len(weights) // 4 / len(weights)
    kept = np.diff(weights[order].cumsum(-1).clip(cut, 1 - cut), prepend=cut)
    return (kept * np.take_along_axis(pooled, order, -1)).sum(-1) / (1 - 2 * cut)


def profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """The share of runs above each threshold."""
    return np.mean([(task[..., None] > thresholds).mean(-2) for task in scores], axis=0)


def improvement(ours: Scores, theirs: Scores) -> np.ndarray:
    """The probability that a run of ours beats one of theirs on a random task. A tie counts half."""
    signs = (
        np.sign(x[..., :, None] - y[..., None, :]).mean((-2, -1)) for x, y in zip(ours, theirs, strict=True)
    )
    return (np.mean(list(signs), axis=0) + 1) / 2


def bootstrap(statistic: Statistic, *samples: Scores) -> Interval:
    """A percentile interval, from resampling the runs within each task."""
    rng = np.random.default_rng(0)
    resampled = ([rng.choice(task, (RESAMPLES, len(task))) for task in scores] for scores in samples)
    low, high = np.quantile(statistic(*resampled), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    return Interval(statistic(*samples), low, high)
