from dqn.training import clock


def test_a_resumed_run_predicts_from_its_steady_speed_and_not_its_slow_start(monkeypatch):
    now = [0]
    monkeypatch.setattr(clock.time, "monotonic", lambda: now[0])
    resumed = clock.Clock(1000, seconds=50)
    settled = []
    for now[0], steps in [(5, 1016), (6, 1516)]:
        resumed.mark(steps, forget_earlier=False)
        settled.append(resumed.is_settled)
    assert settled == [False, True]
    assert resumed.steps_per_second(1516) == 500
