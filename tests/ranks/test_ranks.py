"""Runs that several processes share."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch
from torch.testing import assert_close

import dqn
from dqn.building.builder import build_agent
from dqn.config.compose import compose
from dqn.errors import RankLostError, UserError
from dqn.experience import Batch
from dqn.ranks import heartbeat
from dqn.ranks.meeting import meeting
from dqn.ranks.ranks import Place
from dqn.runs.checkpoint import load_checkpoint
from tests.support import CPU, ROOT, build, drive, games, sample, small, start, train, wait_until, weights

ENDLESS = [*small("control"), "ranks=2", "steps=1B", "checkpoint.every_seconds=0.2", "run_dir=run"]


def on_threads(job, count=2):
    """What `job(ranks)` gives on each rank. Threads stand in for the processes."""
    store = torch.distributed.HashStore()

    def rank(index):
        with meeting(Place(index, count, index, count), store) as ranks:
            return job(ranks)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(rank, range(count)))


def built_in_turn(ranks, *overrides):
    """In turn, since threads share the generator from which the weights are drawn."""
    experiment = compose([*overrides, f"ranks={ranks.place.count}"]).experiment.for_one_rank()
    for index in range(ranks.place.count):
        if index == ranks.place.index:
            envs = experiment.make_envs(experiment.num_envs, ranks.own(np.random.default_rng(0)), threads=1)
            agent = build_agent(experiment, envs, CPU, np.random.default_rng(0), ranks)
        ranks.exchange(None)
    return envs, agent


def test_messages_and_arrays_arrive_whole_and_in_the_order_of_the_ranks():
    def talk(ranks):
        index = ranks.place.index
        arrays = {"x": np.full((2, 1), index, np.int16)}
        return ranks.exchange(index), ranks.exchange("é" * 300 * index), ranks.joined(arrays, 1)["x"].tolist()

    assert on_threads(talk, 3) == [([0, 1, 2], ["", "é" * 300, "é" * 600], [[0, 1, 2]] * 2)] * 3


@pytest.mark.parametrize("recipe", ["dqn", "rainbow"])
def test_two_ranks_make_the_update_of_one_process_on_the_joined_batch(recipe):
    overrides = *small(recipe, "Catch-v0"), "network=auto", "agent.max_grad_norm=0.01", "optimizer.eps=1e-3"
    envs, alone = build(*overrides)
    drive(envs, alone, 60)
    batches, before = [sample(alone, 8) for _ in range(3)], weights_of(alone)
    for batch in batches:
        alone.learner.update(batch)

    def learn(ranks):
        _, agent = built_in_turn(ranks, *overrides)
        for batch in batches:
            agent.learner.update(Batch(*(field[ranks.place.index :: 2] for field in batch[:-1])))
        return weights_of(agent)

    first, second = on_threads(learn)
    assert torch.equal(first, second)
    assert (first - weights_of(alone)).norm() < 1e-3 * (before - weights_of(alone)).norm()


def weights_of(agent):
    return torch.cat([weight.detach().flatten() for weight in agent.learner.parameters])


@pytest.mark.parametrize(
    "overrides",
    [
        small("control"),
        small("control", "Mixed-v0"),
        [*small("pqn"), "network.input=centred", "agent.return_span=10"],
        small("r2d2"),
    ],
)
def test_ranks_play_other_games_but_keep_the_same_weights_and_units(overrides):
    def learn(ranks):
        envs, agent = built_in_turn(ranks, *overrides)
        steps = drive(envs, agent, 600)
        return [step.action.tolist() for step in steps], agent.updates, agent.model.state_dict()

    (actions, updates, first), (other_actions, _, second) = on_threads(learn)
    assert np.shape(actions) == (150, 2)
    assert actions != other_actions
    assert updates > 20
    assert repr(first) == repr(second)
    assert_close(
        *({k: v for k, v in own.items() if torch.is_tensor(v)} for own in (first, second)), atol=0, rtol=0
    )


def test_a_rank_that_falls_silent_is_noticed_without_a_call_to_it(monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.001)
    monkeypatch.setattr(heartbeat, "EXIT_AFTER_BEATS", float("inf"))

    def wait(ranks):
        while not ranks.place.index:
            ranks.check()

    with pytest.raises(RankLostError, match="cannot be reached"):
        on_threads(wait)


def test_a_resume_is_exact_and_the_run_is_one_folder_that_loads_anywhere(refusal):
    overrides = *small("rainbow"), "ranks=2"
    whole = train("whole", *overrides, "steps=600")
    parts = dqn.resume(train("parts", *overrides, "steps=300"), steps=600)
    assert (weights(parts), games(parts), parts.summary["inexact"]) == (weights(whole), games(whole), [])
    assert sum(length for *_, length in games(whole)) > 400  # One rank plays 300 steps.
    assert len(list(whole.path.glob("events*"))) == 1
    assert {file.name for file in parts.checkpoint_file.parent.iterdir()} == {
        "state.safetensors",
        "rank1-600.safetensors",
    }
    assert "ranks cannot be changed" in refusal("resume", "parts", "ranks=1", "steps=700")
    parts.drop_checkpoint()
    assert not parts.checkpoint_file.parent.exists()
    assert dqn.evaluate(parts, 2)["episodes"] == 2


def test_a_function_reaches_the_other_ranks_and_their_error_reaches_the_user():
    leader = os.getpid()

    def make_env():
        if os.getpid() != leader:
            raise UserError("no licence here")
        return gym.make("CartPole-v1")

    with pytest.raises(UserError, match=r"Rank 1 failed: .*no licence here"):
        dqn.train(env=make_env, ranks=2, run_dir="run")
    assert not Path("run").exists()


def test_it_listens_on_loopback_and_goes_on_after_either_rank_is_killed_or_signalled():
    run, saved_steps = dqn.Run("run"), 0
    for victim, number in ((1, signal.SIGKILL), (0, signal.SIGKILL), (1, signal.SIGTERM)):
        leader = start("train", *ENDLESS)
        wait_until(lambda: steps_saved(run) > saved_steps + 200, leader)  # noqa: B023
        both = [psutil.Process(leader.pid), *psutil.Process(leader.pid).children()]
        sockets = [own for process in both for own in process.net_connections()]
        assert {own.laddr.ip for own in sockets} == {"127.0.0.1"}
        both[victim].send_signal(number)
        output, errors = leader.communicate(timeout=200)  # The pipes close when both have ended.
        assert leader.returncode
        assert "Traceback" not in errors
        assert not saved_steps or f"Resuming from step {saved_steps:,}" in output
        assert not victim or "resume run" in errors
        saved_steps = steps_saved(run)
    assert (run.summary["status"], run.summary["steps"], run.summary["inexact"]) == (
        "interrupted",
        saved_steps,
        [],
    )


def steps_saved(run):
    with suppress(UserError):
        return load_checkpoint(run)["agent"]["steps"] if run.checkpoint_file.exists() else 0
    return 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env=cartpole", "ranks=3"], "num_envs is 32, which ranks=3 cannot share"),
        (["env=cartpole", "ranks=2", "agent.batch_size=7"], "agent.batch_size is 7"),
        (["env=cartpole", "agent=r2d2", "ranks=16"], "sequence.steps is 8"),
        (["env=gridworld", "ranks=2"], "has no network"),
        (["env=cartpole", "ranks=2", "device=cuda:1"], "a device of its own"),
    ],
)
def test_what_cannot_be_shared_is_refused(overrides, message, refusal):
    assert message in refusal("train", *overrides)


def test_a_launcher_must_start_as_many_as_there_are_ranks(refusal, monkeypatch):
    for name, value in {
        "WORLD_SIZE": "4",
        "RANK": "0",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert "started 4 processes" in refusal("train", "env=cartpole", "ranks=2")


TWO_MACHINES = """
set -e
unshare --net sleep 1000 & other=$!
trap 'kill $other' EXIT
until [ "$(readlink /proc/$other/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done
there="nsenter --target $other --net"
ip link add near type veth peer name far netns $other
ip address add 192.0.2.1/24 dev near; $there ip address add 192.0.2.2/24 dev far
ip link set lo up; ip link set near up; $there ip link set lo up; $there ip link set far up
export MASTER_ADDR=192.0.2.1 MASTER_PORT=29500 WORLD_SIZE=2
set +e
RANK=0 GLOO_SOCKET_IFNAME=near "$@" & first=$!
RANK=1 GLOO_SOCKET_IFNAME=far $there "$@" & second=$!
until [ -e mishap ]; do sleep 0.1; done
eval "$(cat mishap)"
wait $first; echo "rank 0: $?"; wait $second; echo "rank 1: $?"
"""


@pytest.mark.slow
def test_across_two_network_namespaces_a_kill_or_a_cut_cable_ends_both_and_the_run_goes_on():
    isolated = ["unshare", "--map-root-user", "--net"]
    if not (shutil.which("ip") and shutil.which("unshare")) or subprocess.call([*isolated, "true"]):
        pytest.skip("needs Linux's network namespaces")
    run, saved_steps = dqn.Run("run"), 0
    for mishap in ("kill -9 $second", "ip link set near down", "kill -9 $first"):
        command = [*isolated, "bash", "-c", TWO_MACHINES, "-", sys.executable, "-m", "dqn", "train", *ENDLESS]
        both = subprocess.Popen(
            command, env=os.environ | {"PYTHONPATH": str(ROOT)}, stdout=subprocess.PIPE, text=True
        )
        wait_until(lambda: steps_saved(run) > saved_steps + 200, both)  # noqa: B023
        Path("next").write_text(mishap)
        Path("next").rename("mishap")
        output = both.communicate(timeout=200)[0]
        Path("mishap").unlink()
        assert {line[-3:] for line in output.splitlines()[-2:]} <= {": 1", "137"}
        assert not saved_steps or f"Resuming from step {saved_steps:,}" in output
        saved_steps = steps_saved(run)
