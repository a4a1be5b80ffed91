import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from importlib import metadata

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dqn
from dqn.cli.main import main
from dqn.errors import UserError
from tests.support import RECIPES, ROOT, SMALL_ATARI, games, small, train, weights


def test_a_run_folder_holds_what_the_docs_promise(tmp_path, capsys):
    main(["train", *SMALL_ATARI, "steps=900", "log.every_steps=300", "eval.episodes=1", "eval.epsilon=0.5"])
    (folder,) = (tmp_path / "runs").iterdir()
    run = dqn.resume(folder)
    promised = {"format": 4, "status": "finished", "env": "breakout", "agent": "dqn", "protocol": "sticky"}
    promised |= {"seed": 0, "steps": 900, "frames": 3600, "updates": 50}
    assert run.summary.items() >= promised.items()
    assert run.summary["versions"]["torch"] == metadata.version("torch")
    assert run.config["agent"]["replay"]["capacity"] == 500
    assert run.episodes_file.read_text().startswith("step,seconds,return,length\n")

    events = EventAccumulator(str(folder)).Reload()
    periods = [[score for step, score, _ in games(run) if end - 300 < step <= end] for end in (300, 600, 900)]
    assert [event.value for event in events.Scalars("episode/return")] == pytest.approx(
        [np.mean(scores) for scores in periods if scores]
    )
    assert events.Scalars("train/epsilon")[-1].value == pytest.approx(1 - 0.99 * 800 / 2000)
    for tag in ("train/loss", "train/q_mean", "speed/steps_per_second", "replay/megabytes"):
        assert [event.step for event in events.Scalars(tag)] == [300, 600, 900]
    assert "\r" not in capsys.readouterr().out


def test_a_terminal_gets_a_bar_with_score_speed_and_time_left():
    reader, terminal = pty.openpty()
    command, shown = [sys.executable, ROOT / "train.py", *small(), "steps=100M"], b""
    with subprocess.Popen(command, stdout=terminal, env=os.environ | {"COLUMNS": "120"}) as process:
        os.close(terminal)  # so that reading fails, and does not wait, if the process ends
        try:
            while not re.search(rb"\r +\d+%\|.*score [\d.]+ .* steps/s .* left", shown):
                shown += os.read(reader, 9999)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 128 + signal.SIGINT


def test_the_same_seed_gives_the_same_weights_on_one_thread_or_two():
    overrides = ["agent=rainbow", "agent.warmup_steps=64", "steps=80", "eval.episodes=0"]
    one = train("one", *overrides, "threads=1")
    assert weights(train("two", *overrides, "threads=2")) == weights(one)
    assert weights(train("other", *overrides, "seed=1")) != weights(one)


def test_a_budget_inside_warm_up_says_that_nothing_was_learned():
    assert "Nothing was learned yet" in train("run", *small(), "steps=40").log_file.read_text()


def test_training_leaves_the_calling_process_as_it_was():
    before = threading.active_count(), torch.get_num_threads(), torch.get_rng_state().tolist()
    dqn.load(dqn.train(*small(), "threads=4", steps=120, eval={"episodes": 1}))
    assert (threading.active_count(), torch.get_num_threads(), torch.get_rng_state().tolist()) == before


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_file_loads_alone_and_plays_as_evaluated(recipe, tmp_path):
    run = train("run", *small(recipe, "Chain-v0"), "steps=160", "eval.episodes=1", "eval.epsilon=0.0")
    policy = dqn.load(shutil.move(run.model_file, tmp_path / "alone.safetensors"))
    env, score, over = policy.make_env(), 0, False
    observation, _ = env.reset(seed=0)
    while not over:
        observation, reward, over, _, _ = env.step(policy.act(observation))
        score += reward
    assert score == run.summary["eval"]["mean"]


def test_a_policy_takes_one_observation_or_a_batch_and_refuses_others():
    policy = dqn.load(train("run", *SMALL_ATARI, "steps=3"))
    observation, _ = policy.make_env().reset(seed=0)
    q = policy.q_values(observation)
    assert policy.act(observation) == q.argmax()
    assert policy.act(observation, mask=q < q.max()) == q.argsort()[-2]
    assert policy.act(np.stack([observation] * 2)).tolist() == [q.argmax()] * 2
    with pytest.raises(UserError, match=r"takes \(4, 84, 84\)"):
        policy.act(observation[0])
    with pytest.raises(UserError, match="bytes from 0 to 255"):
        policy.act(observation / 255)


def test_a_sweep_gives_the_weights_of_single_runs_and_skips_finished_ones(tmp_path, capsys):
    sweep = ["train", "-m", *small(), "name=study", "steps=160"]
    main([*sweep, "seed=0,1"])
    capsys.readouterr()
    main([*sweep, "seed=0,1,2"])
    assert capsys.readouterr().out.count("Already finished") == 2
    (job,) = (tmp_path / "runs/study").glob("*seed=2*")
    assert weights(job) == weights(train("alone", *small(), "steps=160", "seed=2"))

    main(["status", "runs"])
    assert len(re.findall(r"finished +160/160", capsys.readouterr().out)) == 3


def test_the_wheel_trains_from_an_empty_folder(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)  # by way of the source archive
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (tmp_path / "empty").mkdir()
    program = f"import dqn; dqn.train(*{small()}, 'eval.episodes=1', steps=120); print(dqn.__file__)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-c", program], cwd="empty", env=environment, text=True)
    assert "Finished 120 steps" in output
    assert str(tmp_path / "site") in output


def test_only_headless_opencv_is_required():
    names = [re.match(r"[\w-]+(\[.*\])?", requirement)[0] for requirement in metadata.requires("dqn")]
    assert [name for name in names if "opencv" in name] == ["opencv-python-headless"]
    assert [name for name in names if "[" in name] == ["gymnasium[atari]"]  # other extras bring the GUI build
