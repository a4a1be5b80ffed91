from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from ale_py.env import AtariEnv

from dqn.config.compose import compose
from dqn.envs.actions import action_names
from dqn.envs.games import atari_games
from dqn.envs.gymnasium_batch import GymnasiumBatch
from dqn.envs.native_atari import NativeAtari
from dqn.training.loop import play

OWN_WRAPPER = "wrappers.custom.nothing._target_=gymnasium.Wrapper"
ONE = np.ones(1, bool)


def make(*overrides, num_envs=1, seed=0):
    return compose(overrides).experiment.make_envs(num_envs, np.random.default_rng(seed), threads=1)


def first_game(envs):
    rng = np.random.default_rng(0)
    transitions = []
    for transition, games in play(envs, lambda _, mask, first: rng.integers(mask.shape[1], size=1)):
        transitions.append(transition)
        if games:
            return transitions, games[0]
    raise AssertionError


def ale_seed(seed):
    """The emulator seed that Gymnasium derives from its own."""
    return int(np.random.SeedSequence(seed).generate_state(2)[1])


@pytest.mark.parametrize(
    "overrides",
    [
        ["env=breakout"],
        ["env=ms_pacman", "protocol.sticky_probability=0"],
        ["env=pong", "wrappers.resize=[60,48]", "wrappers.stack=2", "wrappers.frame_skip=3"],
        ["env=boxing", "wrappers.grey=false"],
        ["env=freeway", "wrappers.max_pool=false", "wrappers.resize=null"],
    ],
)
def test_native_and_gymnasium_pipelines_give_equal_pixels(overrides):
    native, wrapped = make(*overrides)._backend, make(*overrides, OWN_WRAPPER)._backend
    assert (type(native), type(wrapped)) == (NativeAtari, GymnasiumBatch)
    assert native.spaces == wrapped.spaces
    seed = next(seed for seed in range(99) if ale_seed(seed) < 2**31)
    np.testing.assert_array_equal(
        native.reset(ONE, np.array([ale_seed(seed)])).observation,
        wrapped.reset(ONE, np.array([seed])).observation,
    )
    for action in np.random.default_rng(0).integers(native.spaces.num_actions, size=(110, 1)):
        for backend in (native, wrapped):
            backend.send(action)
        ours, theirs = native.receive(), wrapped.receive()
        np.testing.assert_array_equal(ours.final_view.observation, theirs.final_view.observation)
        np.testing.assert_array_equal(ours[2:-1], theirs[2:-1])


@pytest.mark.parametrize("path", [[], [OWN_WRAPPER]], ids=["native", "gymnasium"])
@pytest.mark.parametrize("protocol", ["sticky", "noop"])
def test_the_score_is_the_raw_sum_over_all_lives(protocol, path):
    overrides = ["env=space_invaders", f"protocol={protocol}", *path]
    clipped, game = first_game(make(*overrides))
    raw, _ = first_game(make(*overrides, "wrappers.clip_reward=false"))
    assert (
        game.score == sum(step.reward[0] for step in raw) >= 5 * sum(step.reward[0] for step in clipped) > 0
    )
    assert game.length == len(clipped)
    assert sum(step.terminal[0] for step in clipped) == {"sticky": 1, "noop": 3}[protocol]


def test_the_score_equals_a_bare_emulators():
    envs = make("env=space_invaders", "protocol.sticky_probability=0")
    transitions, game = first_game(envs)
    bare = AtariEnv("space_invaders", frameskip=4, repeat_action_probability=0)
    bare.reset(seed=0)
    steps = [bare.step(step.action[0]) for step in transitions]
    assert game.score == sum(step[1] for step in steps)
    assert steps[-1][2]


def test_a_users_reward_wrapper_changes_what_is_learned_but_not_the_score():
    keys = "wrappers.custom.small"
    wrapper = [
        f"{keys}._target_=gymnasium.wrappers.ClipReward",
        f"{keys}.min_reward=0",
        f"{keys}.max_reward=0.5",
    ]
    transitions, game = first_game(make("env=space_invaders", *wrapper))
    assert {step.reward[0] for step in transitions} == {0, 0.5}
    assert game.score == first_game(make("env=space_invaders", OWN_WRAPPER))[1].score


@pytest.mark.parametrize("path", [[], [OWN_WRAPPER]], ids=["native", "gymnasium"])
def test_breakout_plays_five_lives_with_five_cut_bootstraps_and_one_reset(path):
    transitions, game = first_game(make("env=breakout", "protocol=noop", *path))
    assert sum(step.terminal[0] for step in transitions) == 5
    assert not game.capped
    starts = [not step.observation[0, :3].any() for step in transitions]
    assert starts == [True] + [False] * (len(transitions) - 1)


def test_a_time_out_is_not_terminal_and_keeps_its_last_frame():
    envs = make("env=pong", "protocol.max_frames=200", "protocol.life_loss_is_terminal=true")
    transitions, game = first_game(envs)
    last = transitions[-1]
    assert (game.length, game.capped, last.terminal[0]) == (50, True, False)
    np.testing.assert_array_equal(last.next_observation[0, :3], last.observation[0, 1:])
    assert not envs.view.observation[0, :3].any()


def test_neighbouring_seeds_share_no_games():
    first, second = (set(make(num_envs=3, seed=seed)._journal._seeds) for seed in (0, 1))
    assert len(first | second) == 6


def test_an_action_out_of_range_raises_instead_of_hanging():
    with pytest.raises(ValueError, match=r"\[0, 4\)"):
        make("env=breakout").send(np.array([4]))


def test_every_single_player_game_plays():
    assert len(atari_games()) >= 104
    experiment = compose(["protocol=noop"]).experiment
    for game in atari_games():
        task = experiment.model_copy(update={"env": experiment.env.model_copy(update={"game": game})})
        with closing(task.make_envs(1, np.random.default_rng(0), threads=1)) as envs:
            steps = list(islice(play(envs, lambda _, mask, first: np.array([mask.shape[1] - 1])), 3))
        assert steps[-1][0].next_observation.shape == (1, 4, 84, 84), game


def test_a_game_without_a_noop_action_plays_on_gymnasium_too():
    assert make("env=backgammon", "protocol=noop", OWN_WRAPPER).view.observation[0, -1].any()


@pytest.mark.parametrize("path", [[], [OWN_WRAPPER]])
def test_without_resizing_a_tall_screen_is_whole_unless_a_model_learned_it_squashed(path):
    task = compose(["env=adventure", "wrappers.resize=null", *path]).experiment
    spaces = task.make_envs(1, np.random.default_rng(0), threads=1).spaces
    assert spaces.shape == (4, 250, 160)
    assert action_names(spaces)[:2] == ["NOOP", "FIRE"]
    squashed = replace(spaces, shape=(4, 210, 160))
    assert task.make_envs(1, np.random.default_rng(0), 1, squashed).view.observation.shape == (1, 4, 210, 160)


def test_a_spare_emulator_and_pauses_change_no_game():
    settings = compose(["env=seaquest"]).experiment.atari_settings(None)
    rows = np.ones(2, bool)

    def screens(is_expected):
        backend = NativeAtari(settings, 4, 2, threads=2)
        backend.reset(rows, np.array([1, 2]))
        backend.send(np.array([1, 3]))
        backend.receive()
        if is_expected:
            backend.expect(np.array([7]))
        seen = [backend.reset(np.array([False, True]), np.array([7])).observation[0]]
        for step in range(60):
            if is_expected:
                backend.send(np.array([0, 0]), np.array([True, False]))
                backend.receive()
            backend.send(np.array([0, step % 5]))
            seen.append(backend.receive().view.observation[1])
        backend.close()
        return np.array(seen)

    assert np.array_equal(screens(True), plain := screens(False))
    assert len(np.unique(plain, axis=0)) > 30
