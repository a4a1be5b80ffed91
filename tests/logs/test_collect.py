"""What `dqn collect` writes is what was played, and replay is then as if it had seen the play itself."""

import json
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from minari.data_collector.episode_buffer import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

import dqn
from dqn.building.builder import logged_play
from dqn.cli.main import main
from dqn.config.compose import compose
from dqn.errors import UserError
from dqn.evaluation import collecting
from dqn.replay.buffer import ReplayBuffer
from dqn.replay.logged import LoggedBuffer
from dqn.replay.samplers import Uniform
from dqn.training.loop import play
from tests.logs.shop import read
from tests.support import SMALL_ATARI, small, train

TASKS = {
    "cartpole": ["env=cartpole"],
    "masks-and-stack": ["env=gym", "env.id=Counting-v0", "wrappers.stack=3"],
    "tuple": ["env=gym", "env.id=Blackjack-v1"],
    "continuous": ["env=gym", "env.id=Pendulum-v1", "wrappers.action_bins=5"],
    "dictionary": ["env=gym", "env.id=Mixed-v0"],
    "atari": ["env=breakout"],
}


def canonical(batch, keep):
    """Its transitions as bytes, but for what follows a game's end, which nothing reads."""

    def row(array, index):
        return [part[index].tobytes() for part in (array.values() if isinstance(array, dict) else [array])]

    now = batch.observation, batch.mask, batch.action, batch.reward, batch.discount
    later = batch.next_observation, batch.next_mask
    return [
        [row(x, index) for x in (*now, *later * bool(batch.discount[index]))]
        for index in np.flatnonzero(keep)
    ]


@pytest.mark.parametrize(
    ("task", "output"),
    [(task, "log") for task in TASKS]
    + [(task, f"log.{kind}") for task in [*TASKS][:4] for kind in ("csv", "parquet")],
)
def test_a_log_reads_back_as_the_transitions_that_were_played(task, output, monkeypatch):
    run, played = train("run", *TASKS[task], "steps=1", "num_envs=1", "eval.episodes=0"), []
    monkeypatch.setattr(collecting, "play", lambda *given: (played.append(s[0]) or s for s in play(*given)))
    dqn.collect(run, output, 300, epsilon=1)

    logs = logged_play(compose([*TASKS[task], f"env.data={output}"]).experiment)
    ours = LoggedBuffer(logs.spaces, logs.rows, Uniform(0), None)
    logs.read_into(ours)
    assert logs.facts["steps"] == len(played) == 300
    reference = ReplayBuffer(logs.spaces, 1, 1000, Uniform(0), None)
    for step in played:
        reference.add(step)
    is_cut = np.array([(step.ended | (step is played[-1])) & ~step.terminal for step in played])[:, 0]
    known = ~is_cut if "." in output else np.ones(300, bool)  # A table has nothing after a game's last row.
    assert canonical(ours.transitions(ours.keys), ours.keys + 1) == canonical(
        reference.transitions(reference.keys), known
    )


def test_sums_of_rewards_stop_where_a_logged_game_was_cut_short():
    Path("log.csv").write_text(
        "episode,x,action,reward,terminated\n0,1,0,1,0\n0,2,1,2,0\n0,3,0,4,0\n1,4,0,8,0\n1,5,0,16,1"
    )
    logs = logged_play(compose(["env=logged", "env.data=log.csv"]).experiment)
    replay = LoggedBuffer(logs.spaces, logs.rows, Uniform(0), None)
    replay.extend(next(logs._log.chunks()))
    batch = replay.transitions(replay.keys, 3, 0.5)
    assert (batch.reward.tolist(), batch.discount.tolist()) == ([2, 2, 16, 16], [0.25, 0.5, 0, 0])
    assert batch.next_observation[:2, 0].tolist() == [3, 3]


def test_several_environments_write_exactly_the_steps_asked_for_as_whole_games(monkeypatch, capsys):
    monkeypatch.setattr(collecting, "STEPS_PER_ENV", 10)
    train("run", *small(env="Counting-v0"), "env.kwargs.image=false", "steps=4")
    main(["collect", "run", "--steps", "77", "--epsilon", "1", "-o", "log.csv"])
    assert "Wrote log.csv: 77 steps, in which" in capsys.readouterr().out
    _, (observation, *_, last) = read("log.csv")
    times = np.split(observation[:, 3], np.flatnonzero(last)[:-1] + 1)
    assert len(observation) == 77 and all(time.tolist() == list(range(len(time))) for time in times)


def test_minari_opens_an_atari_log_whose_frames_are_single_and_whose_rewards_are_the_score():
    run = train("run", *SMALL_ATARI, "env=space_invaders", "steps=3")
    dqn.collect(run, "log", 300, epsilon=1)
    (episode,) = minari.MinariDataset("log/data")
    assert episode.observations.shape == (301, 84, 84) and episode.rewards.max() >= 5
    assert read("log")[0].shape == (4, 84, 84)


def test_a_dataset_from_elsewhere_is_read_without_its_text():
    space = gym.spaces.Dict(place=gym.spaces.Discrete(5, start=2), mission=gym.spaces.Text(9))
    storage = MinariStorage.new(
        Path("log").resolve(), space, gym.spaces.Discrete(3, start=-1), data_format="arrow"
    )
    seen = {"place": [2, 6, 4], "mission": ["go"] * 3}
    outcomes = {"rewards": [0.5, 2.0], "terminations": [False] * 2, "truncations": [False, True]}
    storage.update_episodes([EpisodeBuffer(observations=seen, actions=[1, -1], **outcomes)])
    _, (observation, _, action, reward, terminal, _) = read("log")
    assert observation.tolist() == [[0], [4], [2]] and action[:2].tolist() == [2, 0]
    assert reward.tolist() == [0.5, 2, 0] and not terminal.any()


def test_a_dataset_that_would_have_to_make_its_environment_is_refused():
    dqn.collect(train("run", *small(), "steps=4"), "log", 20)
    metadata = json.loads((file := Path("log/data/metadata.json")).read_text())
    del metadata["action_space"]
    file.write_text(json.dumps(metadata | {"env_spec": '{"id": "A-v0", "entry_point": "os:abort"}'}))
    with pytest.raises(UserError, match="lacks the spaces"):
        read("log")


def test_nothing_is_replaced_unasked_and_no_folder_of_the_users_ever(refusal):
    train("run", *SMALL_ATARI, "steps=3")
    command = ["collect", "run", "--steps", "5", "-o"]
    assert "Use a Minari dataset" in refusal(*command, "log.csv")
    main([*command, "log"])
    assert "--force" in refusal(*command, "log")
    main([*command, "log", "--force"])
    Path("log/notes.txt").write_text("mine")
    assert "is not replaced" in refusal(*command, "log", "--force")
