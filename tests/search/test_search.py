"""Search finds what is there to be found, in its own copies, and never sees what the real game will draw."""

import random
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest

import dqn
from dqn.agents.classic.rules import optimal_values
from dqn.cli.main import main
from dqn.config.compose import compose
from dqn.envs.wrappers import MASK
from dqn.errors import UserError
from dqn.evaluation.searching import Search, searching_player
from tests.support import SMALL_ATARI, small, train


class Game:
    """A real game, and a player that searches in it."""

    def __init__(self, *overrides, simulations, values=None, gamma=0.9, seed=0):
        task = compose(overrides).experiment
        self.envs = task.make_envs(1, np.random.default_rng(0), 1)
        self.spaces, self.env = self.envs.spaces, task.make_env()
        self.batches = []

        def counted(observation):
            self.batches.append(len(observation))
            return values(observation) if values else np.zeros((len(observation), self.spaces.num_actions))

        search, rng = Search(simulations, gamma), np.random.default_rng(seed)
        self.player = searching_player(
            search, task, self.spaces, counted, [self.env], np.ones(1, bool), 0, rng
        )
        self.show(*self.env.reset(seed=0))

    def show(self, observation, info):
        self.observation = np.array(self.spaces.encode(observation), self.spaces.dtype)
        self.mask = info.get(MASK, np.ones(self.spaces.num_actions, bool))

    def step(self, action):
        observation, *_, info = self.env.step(action)
        self.show(observation, info)
        return self.observation

    def think(self, first=True):
        self.player(self.observation[None], self.mask[None], np.array([first]))
        return self.player.choice


def by_hash(actions):
    """Q-values that differ for any two observations, so that a search shows all that it has seen."""
    return lambda batch: np.array(
        [np.random.default_rng(x.ravel().astype(int)).random(actions) for x in batch]
    )


def test_with_enough_simulations_it_recovers_the_optimal_gridworld_policy_from_a_poor_q():
    poor = np.random.default_rng(0).random((20, 4)) * 0.3
    layout = 'env.kwargs.layout=". . . 1 / S # . -1"'
    game = Game("env=gridworld", layout, simulations=3000, values=lambda x: poor[x[:, 0].astype(int)])
    dynamics = game.envs.dynamics()
    optimal, states = optimal_values(dynamics, 0.9), dynamics.reachable()
    regret = optimal.max(1, keepdims=True) - optimal
    assert (regret[states, poor[states].argmax(1)] > 0.05).sum() >= 2
    for state in states:
        game.env.unwrapped.state = state
        game.show(state, {})
        assert regret[state, game.think().action[0]] < 1e-9


def test_it_weighs_outcomes_by_their_chances_and_does_not_count_on_luck():
    game = Game("env=gym", "env.id=Lottery-v0", simulations=8000, gamma=1.0)
    game.step(0)
    np.testing.assert_allclose(game.think().q.max(), 4 / 4 - 2 * 3 / 4, atol=0.4)


def test_leaves_are_evaluated_in_batches_and_each_simulation_adds_at_most_one():
    game = Game("env=cartpole", simulations=50)
    game.think()
    assert max(game.batches) > 3
    assert 30 < sum(game.batches[1:]) <= 50


def test_it_cannot_see_the_next_tetris_piece():
    choices, pieces = [], []
    for future in range(4):
        game = Game("env=tetris", simulations=60, values=by_hash(40))
        game.env.unwrapped.np_random = np.random.default_rng(future)
        choices.append(game.think().q)
        pieces.append(game.step(int(game.mask.argmax()))[-7:].argmax())
        # The search has drawn nothing from the real game's generator either.
        assert pieces[-1] == int(np.random.default_rng(future).random() * 7)
    assert len(set(pieces)) > 1
    assert all(np.array_equal(choices[0], q) for q in choices)
    assert not np.array_equal(
        choices[0], Game("env=tetris", simulations=60, values=by_hash(40), seed=1).think().q
    )


def test_it_cannot_see_whether_an_atari_action_will_stick():
    choices, futures = [], []
    for future in range(3):
        game = Game("env=breakout", simulations=30, values=lambda x: by_hash(4)(x.sum((1, 2))))
        console = game.env.unwrapped.ale
        state = console.cloneState()
        game.env.reset(seed=future)  # The console's dice now differ, and all else is put back.
        console.restoreState(state)
        before = console.cloneState(include_rng=True).serialize()
        choices.append(game.think().q)
        assert console.cloneState(include_rng=True).serialize() == before
        futures.append(b"".join(game.step(2 + step % 2).tobytes() for step in range(30)))
    assert len(set(futures)) == 3
    assert all(np.array_equal(choices[0], q) for q in choices)


@pytest.mark.parametrize(
    "task",
    [
        ["env=breakout"],
        ["env=ram", "env.game=boxing"],
        ["env=pong", "wrappers.custom.own._target_=gymnasium.Wrapper"],
    ],
)
def test_without_sticky_actions_its_emulator_plays_as_the_real_one_whatever_it_played_between(task):
    game = Game(*task, "protocol=noop", simulations=1)
    simulator = game.player.actor.simulators[0]
    position = simulator.present(game.observation, game.mask, 0)
    for action in [1, 2, 2, 3, 0, 3, 1, 2] * 2:
        simulator.step(position, 3 - action)
        _, position = simulator.step(position, action)
        np.testing.assert_array_equal(position.observation, game.step(action))


class Coin(gym.Env):
    """Guess the next toss, which comes from one of the usual sources of random numbers."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, source):
        self.source = source

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.own = {"state": np.random.RandomState(seed), "random": random.Random(seed)}
        return 0, {}

    def step(self, action):
        sources = self.own | {"gym": self.np_random, "global": np.random, "global_random": random}
        return 0, float(action == (sources[self.source].random() < 0.5)), True, False, {}


@pytest.mark.parametrize("source", ["gym", "state", "random", "global", "global_random"])
def test_it_cannot_foresee_a_coin_from_any_generator(source):
    run = dqn.train("agent=tabular", "steps=16", "eval.episodes=0", env=lambda: Coin(source))
    assert 0.35 < dqn.evaluate(run, episodes=150, search=4)["mean"] < 0.65


class Forgets(Coin):
    """A copy of it is a new one."""

    def __deepcopy__(self, memo):
        return Forgets(self.source)


class Rebuilt(Coin, gym.utils.EzPickle):
    def __init__(self, source):
        Coin.__init__(self, source)
        gym.utils.EzPickle.__init__(self, source)


class Shares(Coin):
    time = 0

    def step(self, action):
        Shares.time += 1
        return 0, float(Shares.time), False, Shares.time % 50 == 0, {}


@pytest.mark.parametrize("kind", [Forgets, Rebuilt, Shares])
def test_an_environment_that_cannot_be_copied_is_refused(kind):
    run = dqn.train("agent=tabular", "steps=4", "num_envs=1", "eval.episodes=0", env=lambda: kind("gym"))
    with pytest.raises(UserError, match="--search: it plays in copies"):
        dqn.evaluate(run, search=5)


@pytest.mark.parametrize(
    "overrides",
    [
        small(env="Counting-v0"),
        small(env="FrozenLake-v1"),
        small("control", "Mixed-v0"),
        small(env="examples.freight:Freight-v0"),
        [*small(), "network.memory=gru"],
    ],
    ids=["mask", "toy-text", "dictionary", "example", "memory"],
)
def test_a_searched_score_is_labelled_repeats_and_leaves_the_run_alone(overrides, capsys):
    run = train("run", *overrides, "steps=8")
    before, options = deepcopy(run.summary), {"episodes": 2, "trust_code": True}
    assert dqn.evaluate(run, search=6, **options) == dqn.evaluate(run, search=6, **options)
    assert [dqn.evaluate(run, search=count, **options)["search"] for count in (0, 6)] == [0, 6]
    main(["evaluate", "run", "--search", "6", "--episodes", "1", "--trust-code"])
    assert "searching with 6 simulations a move" in capsys.readouterr().out
    assert run.summary == before


def test_search_finds_the_exit_for_an_untrained_agent_in_evaluation_and_on_video():
    run = train(
        "run", "env=gridworld", "env.kwargs.noise=0", "steps=16", "eval.episodes=2", "log.clip_steps=0"
    )
    assert run.summary["eval"]["mean"] == 0
    assert dqn.evaluate(run, search=200)["mean"] == dqn.video(run, "a.gif", search=200)["score"] == 1


@pytest.mark.parametrize(
    "overrides", [SMALL_ATARI, small(env="FrozenLake-v1"), ["env=crawler", "eval.episodes=0"]]
)
def test_a_game_that_is_being_drawn_can_be_searched(overrides):
    run = train("run", *overrides, "steps=8")
    assert dqn.video(run, "a.mp4", q_values=True, search=3, max_steps=2)["frames"] == 2


def test_a_search_that_is_senseless_or_too_large_is_refused(refusal):
    train("run", *SMALL_ATARI, "steps=8")
    assert "search=-1" in refusal("evaluate", "run", "--search", "-1")
    assert "GB of memory" in refusal("evaluate", "run", "--search", "1000000")
