"""How observations are read, and the network and replay that follow from that."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from dqn.config.compose import compose
from dqn.envs.observations import spaces_of
from dqn.errors import UserError
from dqn.fast.patches import PatchEncoder
from dqn.networks.inputs import MotionPicture, make_input
from dqn.networks.torsos import fitting_convolutions
from tests.support import Catch, build, drive, sample, small


def read(space, reading="auto"):
    env = gym.Env()
    env.observation_space, env.action_space = space, Discrete(2)
    return spaces_of(env, False, reading)


@pytest.mark.parametrize(
    ("space", "convolutions"),
    [
        (Box(0, 255, (84, 84, 3), np.uint8), 3),
        (Box(0, 255, (3, 210, 160), np.uint8), 3),
        (Box(0, 1, (30, 30)), 4),
        (Box(0, 1, (5, 5, 2)), 2),
        (Box(0, 1, (5, 5)), 0),
        (Box(0, 1, ()), 0),
        (Box(-np.inf, np.inf, (16, 16)), 0),
        (Discrete(7, start=-3), 0),
        (MultiDiscrete([[2, 3], [4, 5]]), 0),
        (Dict(a=MultiBinary(3), b=Box(0, 255, (1, 20, 20), np.uint8), c=Dict(d=Box(0, 1, (9, 9, 1)))), 5),
        (Dict(numbers=Box(0, 1, (9, 9, 1))), 2),
    ],
    ids=str,
)
def test_the_network_follows_the_observation_space(space, convolutions):
    spaces = read(space)
    network = compose(["env=cartpole"]).experiment.model.make_network(spaces)
    assert sum(isinstance(module, torch.nn.Conv2d) for module in network.modules()) == convolutions
    space.seed(0)
    q = network.q_array(np.array([spaces.encode(space.sample()) for _ in range(8)], spaces.dtype))
    assert q.shape == (8, 2) and np.ptp(q, axis=0).all()


def test_convolutions_for_84_pixels_are_natures_and_any_side_fits():
    assert fitting_convolutions(84) == [(32, 8, 4), (64, 4, 2), (64, 3, 1)]
    for side in range(1, 1100):
        for _, kernel, stride in fitting_convolutions(side):
            side = (side - kernel) // stride + 1
        assert 1 <= side <= 8


@pytest.mark.parametrize(
    ("space", "reading", "said"),
    [
        (Box(0, 1, (10, 10, 10), bool), "auto", "a 10x10x10 picture with channels last"),
        (Box(0, 1, (10, 10, 10), bool), "channels_first", "picture with channels first"),
        (Box(0, 1, (8, 8, 12)), "auto", "channels last"),
        (Box(0, 1, (12, 8, 8)), "auto", "channels first"),
        (Box(0, 1e7, (16, 16)), "auto", "a 16x16 table of numbers"),
        (Box(-np.inf, np.inf, (6, 30, 5)), "auto", "table of numbers"),
        (Box(-np.inf, np.inf, (3, 64, 64)), "auto", "picture with channels first"),
        (Box(0, 1, (20, 20)), "table", "table of numbers"),
        (Box(0, 1e7, (4, 4)), "channels_last", "a 4x4 picture"),
        (
            Dict(day=Discrete(7), stock=Box(0, 9, (3,))),
            "auto",
            "day is one of 7 categories; stock is 3 numbers",
        ),
    ],
    ids=str,
)
def test_the_reading_is_said_and_can_be_overruled(space, reading, said):
    assert said in read(space, reading).describe()


def test_a_reading_for_a_vector_is_refused():
    with pytest.raises(UserError, match="rows and columns"):
        read(Box(0, 1, (4,)), "table")


def test_bytes_are_scaled_by_their_own_bound_and_wide_numbers_keep_their_digits():
    assert (
        make_input("scaled", read(Box(0, 1, (2,), np.uint8)))(torch.ones(1, 2, dtype=torch.uint8)).sum() == 2
    )
    spaces = read(Dict(clock=Box(0, 2e9, (1,), np.int64), flag=Discrete(2)))
    assert spaces.encode({"clock": [1_700_000_001], "flag": 1}).tolist() == [1_700_000_001, 1]


class CatchWithGauge(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = Dict(gauge=Box(0, 9, (1,)), screen=Catch.observation_space)

    def observation(self, screen):
        return {"gauge": np.float32([self.unwrapped.row]), "screen": screen}


def test_a_picture_in_a_dictionary_costs_what_it_costs_alone_and_gets_the_same_paths(monkeypatch):
    common = [*small("swift", "Catch-v0"), "wrappers.stack=4", "agent.shift_share=1", "agent.shift_pixels=9"]
    wrapper = f"wrappers.custom.gauge._target_={__name__}.CatchWithGauge"
    (_, alone), (envs, mixed) = sides = build(*common), build(*common, wrapper)
    for side in sides:
        history = drive(*side, 100)
    assert 0 < mixed.replay.nbytes - alone.replay.nbytes < 0.02 * alone.replay.nbytes
    stored = mixed.replay.transitions(mixed.replay.keys[:4]).observation
    np.testing.assert_equal(stored, {name: history[0].observation[name] for name in ("numbers", "screen")})
    assert isinstance(list(mixed.model.inputs())[1], MotionPicture)

    batch, found = sample(mixed, 8), []
    shifted = mixed.learner.augmentation(batch).observation
    assert shifted["numbers"].equal(batch.observation["numbers"])
    assert not shifted["screen"].equal(batch.observation["screen"])
    monkeypatch.setattr(
        PatchEncoder, "__call__", lambda *given, plain=PatchEncoder.__call__: found.append(plain(*given))
    )
    mixed.model.q_array(envs.view.observation)
    assert found[0] is not None
