import json
import signal
from functools import partial

import numpy as np
import pytest
import torch

import dqn
from dqn.agents.actor import fixed_player
from dqn.cli.main import main
from dqn.config.compose import compose
from dqn.errors import Interrupted
from dqn.evaluation import scoring
from dqn.evaluation.scoring import play_games, summarise
from tests.support import SMALL_ATARI, games, small, train, weights


def setup(*overrides):
    experiment = compose(overrides).experiment
    envs = experiment.make_envs(2, np.random.default_rng(0), threads=1)
    envs.needed = np.ones(2, bool)
    network = experiment.model.make_network(envs.spaces)
    return network, partial(play_games, [(envs, fixed_player(network.values(), 0, np.random.default_rng(0)))])


def test_an_agent_that_never_fires_ends_at_the_cap_and_is_reported_as_capped():
    network, play = setup(*SMALL_ATARI, "protocol.max_frames=2000")
    with torch.no_grad():
        network.stream.layers[-1].bias[0] = 1000
    played = play(episodes=2)
    assert [game.length for game in played] == [500, 500]
    assert summarise(played) == {
        "episodes": 2,
        "mean": 0,
        "std": 0,
        "returns": [0, 0],
        "mean_length": 500,
        "capped": 2,
    }


def test_each_environment_plays_a_fixed_share_however_short_its_games():
    _, play = setup(*small(env="Counting-v0"), "env.kwargs.longest=100")
    played = play(episodes=23)
    assert np.bincount([game.env_index for game in played]).tolist() == [12, 11]


def test_many_atari_games_are_shared_between_two_groups_that_play_different_ones(monkeypatch):
    monkeypatch.setattr(scoring, "MAX_ENVS", 2)
    monkeypatch.setattr(scoring, "GAMES_FOR_TWO_GROUPS", 5)
    run = train("run", *SMALL_ATARI, "env=ms_pacman", "steps=8", "protocol.max_frames=1200")
    returns = dqn.evaluate(run, 5, epsilon=1.0)["returns"]
    first_group = dqn.evaluate(run, 3, epsilon=1.0)["returns"]
    assert len(returns) == 5
    assert returns[:3] == first_group
    assert returns[3:] != [returns[0], returns[2]]


@pytest.mark.parametrize("recipe", ["dqn", "btr", "pqn"])
def test_evaluating_never_changes_what_is_learned(recipe):
    plain = train("plain", *small(recipe), "steps=300")
    tested = train("tested", *small(recipe), "steps=300", "eval.episodes=3", "eval.every_steps=50")
    assert (weights(tested), games(tested)) == (weights(plain), games(plain))
    assert tested.log_file.read_text().count("Evaluation at step") == 6


def test_the_command_repeats_the_final_evaluation_with_protocol_steps_and_frames(capsys):
    run = train("run", *SMALL_ATARI, "env=pong", "steps=150", "eval.episodes=1", "protocol=noop")
    capsys.readouterr()
    main(["evaluate", "run", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result == run.summary["eval"]
    assert (result["protocol"], result["steps"], result["frames"]) == ("noop", 150, 600)
    assert result["human_normalized"] == pytest.approx((result["mean"] + 20.7) / (14.6 + 20.7))


def test_the_summary_holds_the_final_score_and_never_an_earlier_one():
    run = train("run", *small(), "steps=220", "eval.episodes=2", "eval.every_steps=100")
    assert run.summary["eval"]["steps"] == 220
    assert dqn.resume(run, "eval.episodes=0", steps=240).summary["eval"] is None


def test_a_signal_cuts_an_evaluation_short_and_resuming_repeats_it(monkeypatch):
    overrides = [*small(), "steps=200", "eval.episodes=2", "eval.every_steps=100"]

    def signalled(*arguments, choose=scoring.fixed_player):
        signal.raise_signal(signal.SIGTERM)
        return choose(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="step 100"):
        patch.setattr(scoring, "fixed_player", signalled)
        train("run", *overrides)
    assert train("run", *overrides).log_file.read_text().count("Evaluation at step 100") == 1
