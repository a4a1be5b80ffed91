"""Augmentation changes a batch before it is learned from."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dqn.agents.parts import Part
from dqn.experience import Batch
from dqn.runtime.device import to_device
from dqn.spaces import Spaces

INTENSITY_CLIP = 2  # in standard deviations


class Augmentation(Part):
    """Takes a batch, and returns the batch to learn from. This base leaves it as it is."""

    changes_next = False  # whether it touches the next observations

    def forward(self, batch: Batch) -> Batch:
        return batch


class RandomShift(Augmentation):
    """Rolls the pictures of a `share` of batches by up to `pixels` each way (after Kostrikov et al. 2021).

    A lesson then holds in nearby places too. A batch moves as one, and its next observations not at all. A
    centred input's background stays where it is, so the scenery shows how far the picture moved.
    """

    def __init__(self, pixels: int, share: float) -> None:
        super().__init__()
        self.pixels, self.share = pixels, share

    def forward(self, batch: Batch) -> Batch:
        if self.rng.random() >= self.share:
            return batch
        offsets = self.rng.integers(-self.pixels, self.pixels + 1, 2).tolist()

        def rolled(pictures: Tensor, spaces: Spaces) -> Tensor:
            if pictures.is_cpu:  # NumPy keeps the order in memory, which convolutions rely on
                return torch.from_numpy(np.roll(pictures.numpy(), offsets, _axes(spaces)))
            return pictures.roll(offsets, _axes(spaces))

        return batch._replace(observation=_on_pictures(rolled, batch.observation, self.network.spaces))


class IndependentShift(RandomShift):
    """Shifts each observation, and each later one, by its own offset (Kostrikov et al. 2021).

    The pixels at the edge fill the gap. Each picture is also multiplied by 1 + `intensity` x normal noise.
    """

    changes_next = True

    def __init__(self, pixels: int, share: float, intensity: float) -> None:
        super().__init__(pixels, share)
        self.intensity = intensity

    def forward(self, batch: Batch) -> Batch:
        if self.rng.random() >= self.share:
            return batch

        def varied(observation: Any) -> Any:
            return _on_pictures(self._varied, observation, self.network.spaces)

        if future := batch.extras.get("future"):
            future = future._replace(observation=varied(future.observation))
            batch = batch._replace(extras=batch.extras | {"future": future})
        if batch.next_observation is not None:
            batch = batch._replace(next_observation=varied(batch.next_observation))
        return batch._replace(observation=varied(batch.observation))

    def moved(self, pictures: Tensor, offsets: np.ndarray, spaces: Spaces) -> Tensor:
        """Each picture as a window sees it that lies its offsets, [batch, 2], further down and right."""
        padded = pictures.movedim(_axes(spaces), (1, 2))
        height, width = padded.shape[1:3]
        for axis in (1, 2):
            first, last = padded.narrow(axis, 0, 1), padded.narrow(axis, -1, 1)
            padded = torch.cat([*[first] * self.pixels, padded, *[last] * self.pixels], axis)
        corners = enumerate((offsets + self.pixels).tolist())
        windows = torch.stack([padded[row, y : y + height, x : x + width] for row, (y, x) in corners])
        return windows.movedim((1, 2), _axes(spaces))

    def _varied(self, pictures: Tensor, spaces: Spaces) -> Tensor:
        offsets = self.rng.integers(-self.pixels, self.pixels + 1, (len(pictures), 2))
        moved = self.moved(pictures, offsets, spaces)
        if not self.intensity:
            return moved
        noise = self.rng.standard_normal(len(moved), np.float32).clip(-INTENSITY_CLIP, INTENSITY_CLIP)
        lit = moved.flatten(1) * to_device(1 + self.intensity * noise[:, None], moved.device)
        lit = lit.round_().clamp_(0, 255) if moved.dtype == torch.uint8 else lit
        return lit.to(moved.dtype).view(moved.shape)


def _on_pictures(change: Callable[[Tensor, Spaces], Tensor], observation: Any, spaces: Spaces) -> Any:
    if not isinstance(observation, Tensor):
        return {name: _on_pictures(change, observation[name], part) for name, part in spaces.parts.items()}
    return change(observation, spaces) if spaces.is_picture else observation


def _axes(spaces: Spaces) -> tuple[int, int]:
    """Those of the rows and the columns."""
    return (-3, -2) if spaces.channels_last else (-2, -1)
