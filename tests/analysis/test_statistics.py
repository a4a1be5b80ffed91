import numpy as np
import pytest

from dqn.analysis import statistics

SCORES = [np.array([0.0, 1, 2, 9]), np.array([3.0, 4, 5, 100])]


def test_aggregates_by_hand():
    assert statistics.iqm(SCORES) == pytest.approx((2 + 3 + 4 + 5) / 4)
    assert statistics.mean(SCORES) == (3 + 28) / 2
    assert statistics.median([*SCORES, np.array([7.0])]) == 7
    assert statistics.profile(SCORES, np.array([-1, 2, 9])).tolist() == [1, 5 / 8, 1 / 8]
    assert (
        statistics.improvement([np.array([1, 2]), np.array([5])], [np.array([1, 3]), np.array([0])])
        == (3 / 8 + 1) / 2
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (7, 3), (57, 5)])
def test_iqm_is_the_trimmed_mean(shape):
    scores = np.random.default_rng(0).lognormal(size=shape)
    cut = scores.size // 4
    assert statistics.iqm(list(scores)) == pytest.approx(
        np.sort(scores, axis=None)[cut : scores.size - cut].mean()
    )


def test_a_task_with_more_seeds_weighs_no_more():
    assert statistics.iqm([np.zeros(2), np.ones(10)]) == pytest.approx(0.5)


def test_the_bootstrap_resamples_within_tasks_and_has_the_normal_width():
    _, low, high = statistics.bootstrap(statistics.mean, [np.full(3, 0.0), np.full(3, 10.0)])
    assert low == high == 5
    runs = np.random.default_rng(0).normal(size=400)
    _, low, high = statistics.bootstrap(statistics.mean, [runs])
    assert high - low == pytest.approx(2 * 1.96 * runs.std() / 20, rel=0.07)
