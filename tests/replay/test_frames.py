import numpy as np
import pytest

from dqn.replay.frames import BLANK, CompressedFrames
from dqn.spaces import Spaces
from tests.support import build, drive


@pytest.mark.parametrize("kind", ["noise", "zeros"])
@pytest.mark.parametrize(("shape", "block"), [((84, 84), 16), ((10, 12, 3), 40), ((8, 8), 1)])
def test_any_image_comes_back_whole(kind, shape, block):
    images = np.random.default_rng(0).integers(
        256 if kind == "noise" else 1, size=(100, *shape), dtype=np.uint8
    )
    store = CompressedFrames(Spaces(shape, "uint8", 2), block_bytes=block * images[0].size)
    ids = np.concatenate([store.append(part) for part in np.split(images, [7, 50])]).reshape(25, 4)
    np.testing.assert_array_equal(store.stacks(ids), images[ids])
    assert not store.stacks(np.array([[BLANK]])).any()


def test_the_busiest_game_is_stored_losslessly_in_under_1000_bytes_a_frame():
    envs, agent = build("env=yars_revenge", "agent=dqn", "fast=false")
    history = drive(envs, agent, 4800)
    (store,) = agent.replay._observations.stores.values()
    assert len(store._blocks[1].sealed.data) / store._block_length < 1000
    seen = np.concatenate([step.observation for step in history])
    np.testing.assert_array_equal(store.stacks(agent.replay._table.frames[:4800:7]), seen[::7])
