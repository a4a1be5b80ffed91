from dqn.training import console


def test_the_estimate_is_given_again_only_when_it_no_longer_holds(tmp_path, monkeypatch, capsys):
    screen = console.Console(tmp_path / "log", 1000)
    for now, left in [(0, None), (2, 600), (3, 1200), (30, 1050), (60, 1100), (1050, 80)]:
        monkeypatch.setattr(console.time, "monotonic", lambda now=now: now)
        screen.progress(now, None, 5, left)
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition("about ")[2] for line in lines if "will take" in line] == [
        "10 minutes more.",
        "18 minutes more.",
    ]
