"""The faster ways to keep replay's frames give what the plain store gives."""

from functools import partial

import numpy as np
import pytest
import torch

from dqn.fast.background_frames import BackgroundFrames
from dqn.fast.device_frames import DeviceFrames
from dqn.replay.frames import BLANK, CompressedFrames, ObservationStore
from dqn.spaces import Spaces
from tests.support import CPU

STACKED = Spaces((2, 12, 12), "uint8", 2, stacked=True)
BLOCK_BYTES = 7 * 12 * 12


def frames(rng, count):
    return rng.integers(3, size=(count, 12, 12), dtype=np.uint8)


def test_frames_that_are_compressed_in_the_background_read_and_save_the_same():
    rng = np.random.default_rng(0)
    plain, background = (kind(STACKED, BLOCK_BYTES) for kind in (CompressedFrames, BackgroundFrames))
    for step in range(60):
        added, oldest = frames(rng, rng.integers(1, 10)), max(plain.count - 40, 0)
        for store in (plain, background):
            store.append(added)
            store.forget_before(oldest)
        ids = np.append(np.arange(oldest, plain.count), BLANK)[:, None]
        np.testing.assert_array_equal(background.stacks(ids), plain.stacks(ids))
        assert background.oldest == plain.oldest
        if step % 9 == 0:
            saved, background = background.state_dict(), BackgroundFrames(STACKED, BLOCK_BYTES)
            assert [x[1].data for x in saved["blocks"]] == [x[1].data for x in plain.state_dict()["blocks"]]
            background.load_state_dict(saved)


@pytest.mark.parametrize("spaces", [STACKED, Spaces((12, 12), "uint8", 2)])
def test_a_copy_on_the_device_reads_the_same_and_leaves_older_frames_to_the_store(spaces):
    rng, depth = np.random.default_rng(0), ObservationStore.depth_of(spaces)
    store, kinds = ObservationStore(spaces, 100, 1, partial(BackgroundFrames, block_bytes=BLOCK_BYTES)), []
    for step in range(60):
        added = frames(rng, rng.integers(1, 10))
        newest = store.append(added[:, None] if spaces.stacked else added)[-1]
        store.forget_before(newest - 40)
        if step % 25 == 0:  # as after a resume
            copy = DeviceFrames(store, spaces, 30, CPU)
        batches = rng.integers(max(newest - 34, 0), newest + 1, (2, 3, depth))
        batches[0, 0, 0] = BLANK
        found = copy(*batches)
        np.testing.assert_array_equal(np.stack(found), store.read(*batches))
        kinds.append(type(found[0]))
    assert kinds.count(torch.Tensor) > 30 > kinds.count(np.ndarray) > 0
