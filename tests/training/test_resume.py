"""However a run is cut, it ends with the weights and the games of an undisturbed one."""

import json
import shlex
import shutil
import signal
import subprocess
from functools import partial

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dqn
from dqn.errors import UserError
from dqn.replay import frames
from dqn.runs.checkpoint import load_checkpoint
from dqn.runs.folder import Run
from dqn.training.trainer import Trainer
from tests.support import (
    RECIPES,
    SMALL_ATARI,
    build,
    games,
    sample,
    small,
    start,
    train,
    wait_until,
    weights,
)

# Every agent and every kind of environment belongs here.
CASES = {recipe: small(recipe) for recipe in RECIPES} | {
    "masked-images": [*small("rainbow", "Counting-v0"), "wrappers.stack=3"],
    "polyak": [*small(), "agent.target.tau=0.1"],
    "noisy-average": [*small("rainbow"), "agent.average_updates=10"],
    "q-iteration": ["env=gridworld", "agent=q_iteration", "eval.episodes=0"],
    "tabular": ["env=gridworld", "num_envs=2", "agent.temperature=0.1", "eval.episodes=0"],
    "linear": [
        "env=cartpole",
        "agent=linear",
        "agent.horizon=7",
        "agent.trace_decay=0.5",
        "num_envs=2",
        "eval.episodes=0",
    ],
    "tetris": ["env=tetris", "num_envs=2", "agent.horizon=30", "eval.episodes=0"],
    "online-target": [*small("online"), "+agent.target.every_steps=30"],
    "dictionary-continuous": [*small("control", "Mixed-v0"), "wrappers.action_bins=2"],
    "atari-swift": [*SMALL_ATARI, "agent=swift", "precision=bfloat16"],
    "atari-memory": [*SMALL_ATARI, "agent=swift", "network.memory=gru", "agent.batch_size=16"],
    "atari-spr": [
        *SMALL_ATARI,
        "agent=spr",
        "agent.resets={every_steps:200,until_step:600}",
        "network.torso.layers=[[4,8,8],[4,4,3]]",
    ],
    "deadline": [*small("control", "Deadline-v0"), "env.kwargs.cost=1e6"],
    "atari-ram": ["env=ram", "env.game=breakout", "protocol=noop", *SMALL_ATARI[3:]],
    "atari-sticky": SMALL_ATARI,
    "atari-noop-rainbow": [*SMALL_ATARI, "protocol=noop", "agent=rainbow"],
    "atari-gymnasium": [*SMALL_ATARI, "wrappers.custom.own._target_=gymnasium.Wrapper"],
}


@pytest.mark.parametrize("case", CASES)
def test_a_run_extended_twice_and_moved_equals_one_that_was_long_from_the_start(case, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "CompressedFrames", partial(frames.CompressedFrames, block_bytes=1000))
    steps = 900 if "atari" in case else 400
    whole = train("whole", *CASES[case], f"steps={steps}")
    train("parts", *CASES[case], "steps=40")  # inside warm-up
    train("parts", *CASES[case], "steps=250")
    shutil.move("parts", "déplacé ailleurs")
    parts = dqn.resume("déplacé ailleurs", steps=steps, threads=2, trust_code=True)
    assert weights(parts) == weights(whole)
    assert games(parts) == games(whole) != []
    assert parts.summary["updates"] == whole.summary["updates"] > 0
    assert "could not be restored" not in parts.log_file.read_text(encoding="utf-8")


def logged_steps(run, tag):
    return [event.step for event in EventAccumulator(str(run)).Reload().Scalars(tag)]


def test_a_run_interrupted_terminated_and_killed_equals_an_undisturbed_one(tmp_path):
    overrides = [*SMALL_ATARI, "log.every_steps=100"]
    run = Run(tmp_path / "my run é")
    command = ["train", *overrides, f"run_dir={run.path}", "checkpoint.every_seconds=0.5"]

    def played(steps):
        return run.episodes_file.exists() and any(game[0] > steps for game in games(run))

    for steps, number in ((500, signal.SIGINT), (1500, signal.SIGTERM), (3000, signal.SIGKILL)):
        process = start(*command)
        wait_until(partial(played, steps), process)
        assert run.summary["status"] == "running"
        process.send_signal(number)
        _, errors = process.communicate()
        assert run.summary["status"] == "interrupted"
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number
            assert "Traceback" not in errors
            *program, _, _ = printed = shlex.split(errors.splitlines()[-1])
            assert "usage: dqn" in subprocess.check_output([*program, "--help"], text=True)
            command = printed[-2:]
            assert command == ["resume", str(run.path)]

    budget = f"steps={games(run)[-1][0] + 600}"
    assert start(*command, budget).wait() == 0
    whole = train("whole", *overrides, budget)
    assert weights(run) == weights(whole)
    assert games(run) == games(whole)
    for tag in ("episode/return", "train/epsilon"):
        assert logged_steps(run.path, tag) == logged_steps(whole.path, tag)


def test_curves_do_not_double_back_over_steps_that_were_lost(monkeypatch):
    overrides = [*small(), "log.every_steps=20"]
    whole = train("whole", *overrides, "steps=400")
    train("run", *overrides, "steps=200")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("dqn.training.trainer.save_checkpoint", lambda *_: 1 / 0)
        dqn.resume("run", steps=400)
    assert games("run") == games(whole)  # logged, but never saved
    dqn.resume("run")
    assert games("run") == games(whole)
    assert logged_steps("run", "train/epsilon") == list(range(20, 401, 20))


def test_saves_leave_no_mark_on_the_curves():
    overrides = [*small(), "log.every_steps=100", "steps=300"]
    train("seldom", *overrides)
    train("often", *overrides, "checkpoint.every_seconds=1e-6")
    assert (
        logged_steps("often", "episode/return") == logged_steps("seldom", "episode/return") == [100, 200, 300]
    )


@pytest.mark.parametrize("recipe", ["rainbow", "pqn"])
def test_an_environment_that_cannot_be_restored_starts_afresh_and_joins_nothing(recipe, monkeypatch):
    agents = []
    monkeypatch.setattr(
        Trainer, "_introduce", lambda self, say=Trainer._introduce: (agents.append(self._agent), say(self))
    )
    train("run", *small(recipe, "Forgetful-v0"), "env.kwargs.longest=200", "steps=48")
    run = dqn.resume("run", steps=100)
    assert "could not be restored" in run.log_file.read_text(encoding="utf-8")
    if recipe == "pqn":
        assert len(agents[-1]._rollout) == 52 // 4 % 7
    else:
        batch = sample(agents[-1], 2000)
        assert batch.observation[:, 0, :3].equal(batch.next_observation[:, 0, :3])


def test_repeating_a_finished_command_changes_nothing(tmp_path, capsys):
    first = dqn.train(*small(), name="study", steps="2e2", seed=0)
    before = {file: file.read_bytes() for file in first.path.rglob("*") if file.is_file()}
    assert dqn.train(*reversed(small()), "threads=2", steps=200, name="study") == first
    assert {file: file.read_bytes() for file in before} == before
    assert "Already finished" in capsys.readouterr().out
    assert dqn.train(*small(), name="study", steps=200, seed=1) != first


def test_another_run_is_refused_with_the_keys_that_differ(refusal):
    run = train("run", *small(), "steps=120")
    before = weights(run)
    message = refusal("train", *small(), "run_dir=run", "seed=3", "agent.lr=0.5")
    assert "seed: 0 in the run there, 3 now" in message
    assert "agent.lr" in message
    assert "agent.lr cannot be changed" in refusal("resume", "run", "agent.lr=0.5")

    run.config_file.write_text(run.config_file.read_text().replace("gamma: 0.99", "gamma: 0.5"))
    assert "agent.gamma: 0.99 in its checkpoint" in refusal("resume", "run", "steps=200")
    assert weights(run) == before


def test_a_folder_with_other_files_is_left_alone(tmp_path, refusal):
    (tmp_path / "config.yaml").write_text("mine")
    assert "not a run" in refusal("train", *small(), "run_dir=.")
    assert "is a file" in refusal("train", *small(), "run_dir=config.yaml")
    assert "not a run folder" in refusal("resume", ".")


def test_two_processes_never_write_one_folder(refusal):
    run = train("run", *small(), "steps=120")
    with run.locked():
        process = start("resume", "run", "steps=200")
        assert "in use by another process" in process.communicate()[1]
    assert (process.returncode, run.summary["steps"]) == (1, 120)


def test_a_time_budget_ends_the_run_and_can_be_raised(refusal):
    run = train("run", *small(), "steps=100M", "minutes=0.005")
    first = run.summary
    assert first["status"] == "finished"
    assert first["seconds"] >= 0.3 and 0 < first["steps"] < 10**6
    assert "minutes=0.005 is used up" in refusal("resume", "run", "steps=200M")
    assert dqn.resume(run, minutes=first["seconds"] / 60 + 0.01).summary["steps"] > first["steps"]


def test_a_non_finite_reward_fails_the_run_and_keeps_the_last_good_checkpoint():
    faulty = [*small(env="Faulty-v0"), "env.kwargs={after: 60, fault: nan_reward}"]
    run = train("run", *faulty, "steps=200")
    before = run.checkpoint_file.read_bytes(), weights(run)
    with pytest.raises(UserError, match=r"reward .* is nan"):
        dqn.resume(run, steps=600)
    assert (
        json.loads((run.path / "summary.json").read_text(), parse_constant=pytest.fail)["status"] == "failed"
    )
    assert (run.checkpoint_file.read_bytes(), weights(run)) == before


def test_a_crash_fails_the_run_and_logs_the_traceback(tmp_path):
    with pytest.raises(RuntimeError, match="simulator broke"):
        train("run", *small(env="Faulty-v0"), "env.kwargs={after: 9, fault: raise}")
    run = Run(tmp_path / "run")
    assert (run.summary["status"], run.summary["error"]) == ("failed", "RuntimeError: the simulator broke")
    assert "Traceback" in run.log_file.read_text()


def test_a_closed_terminal_saves_the_run(tmp_path):
    run = Run(tmp_path / "run")
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the suite may itself run under nohup
    process = start("train", *small(), "run_dir=run")
    signal.signal(signal.SIGHUP, inherited)
    process.stdout.close()
    wait_until(lambda: run.log_file.exists() and "steps/s" in run.log_file.read_text(), process)
    process.send_signal(signal.SIGHUP)
    assert process.wait() != 0
    assert run.read_summary()["status"] == "interrupted"
    assert load_checkpoint(run)["agent"]["steps"] == run.summary["steps"] > 0


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
def test_a_checkpoint_loads_onto_another_device():
    saved = load_checkpoint(train("run", *small("rainbow"), "steps=160"))["agent"]
    meta = torch.device("meta")
    _, agent = build(*small("rainbow"), device=meta)
    agent.load_state_dict(saved)
    assert agent.learner.update(sample(agent, 8)).device == meta
    assert {moments["exp_avg"].device for moments in agent.learner.optimizer.state.values()} == {meta}
