"""The first layer, which brings observations to the layout and the scale that a torso wants."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from dqn.errors import UserError
from dqn.spaces import Piece, Spaces

InputKind = Literal["scaled", "centred", "motion"]

CONTRAST = 64  # the grey levels between a typical sprite and its background
STILL_SHARE = 0.25  # how much the latest frame counts beside the changes
MIN_SPREAD = 1e-4  # a number that varies less is taken to be constant, and is not scaled
MAX_ONE_HOT = 100_000


class Input(nn.Module):
    """Scales bytes to [0, 1], and arranges images as [batch, channels, height, width].

    An observation of several pieces becomes one vector, with its categories one-hot and its pictures last.
    """

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.is_image, self.is_bytes = spaces.is_image, spaces.dtype == "uint8"
        frame = spaces.frame_shape
        self.colour_is_last = len(frame) == 3 and frame[2] < frame[0]
        self._sizes = [piece.size for piece in spaces.pieces]
        self.pieces = nn.ModuleList((OneHot if piece.levels else Numbers)(piece) for piece in spaces.pieces)

    def forward(self, observation: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        return self.scaled(self.arranged(observation, dtype), None)

    def scaled(self, x: Tensor, centre: Any) -> Tensor:
        """Of whole observations, or of patches of pictures with the same patches of their centre."""
        return x.mul_(1 / 255) if self.is_bytes else x  # bytes were copied by the conversion

    def arranged(self, observation: Tensor, dtype: torch.dtype) -> Tensor:
        if self._sizes:
            columns = observation.split(self._sizes, dim=1)
            return torch.cat([piece(x) for piece, x in zip(self.pieces, columns, strict=True)], 1).to(dtype)
        if not self.is_image:
            return (observation if observation.ndim == 2 else observation.unsqueeze(1).flatten(1)).to(dtype)
        return self.channels_first(observation).to(dtype, memory_format=torch.channels_last)

    def channels_first(self, pictures: Tensor) -> Tensor:
        x = pictures.movedim(-1, -3) if self.colour_is_last else pictures
        return x.unsqueeze(1).flatten(1, -3)


class Numbers(nn.Module):
    def __init__(self, piece: Piece) -> None:
        super().__init__()
        self.shape, self.input = piece.shape, Input(piece.spaces)

    def forward(self, flat: Tensor) -> Tensor:
        return self.input(flat.reshape(-1, *self.shape).clone()).flatten(1)


class OneHot(nn.Module):
    column: Tensor
    level: Tensor

    def __init__(self, piece: Piece) -> None:
        super().__init__()
        if (width := sum(piece.levels)) > MAX_ONE_HOT:
            raise UserError(
                f"env: the observation has {width:,} categories, and a network takes up to {MAX_ONE_HOT:,}. "
                "Use agent=tabular."
            )
        self.register_buffer("column", torch.repeat_interleave(torch.tensor(piece.levels)), persistent=False)
        self.register_buffer("level", torch.cat([torch.arange(n) for n in piece.levels]), persistent=False)

    def forward(self, flat: Tensor) -> Tensor:
        return (flat[:, self.column] == self.level).float()


class CentredInput(Input):
    """Shows how an observation differs from the usual one, which is measured once, before learning starts.

    A picture loses its background, the median of each pixel, so that gradients come from what moves.
    Other numbers are standardised one by one.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__(spaces)
        blank = self.arranged(torch.zeros(1, *spaces.shape), torch.float32)
        self._is_picture = spaces.is_picture
        self._pixels = sum(piece.size for piece in spaces.pieces if piece.is_picture)
        self.register_buffer("centre", torch.zeros_like(blank))
        self.register_buffer("scale", None if spaces.is_picture else torch.ones_like(blank))

    def calibrate(self, observations: Tensor) -> None:
        x = self.arranged(observations, torch.float32)
        if self._is_picture:
            self.centre.copy_(x.median(0).values)
            return
        spread, mean = torch.std_mean(x, 0, correction=0)
        # Flags, counts and pixels that were nearly constant so far must not explode when they move.
        spread = spread.clamp(min=CONTRAST / 2 if self.is_bytes else (x == x.round()).all(0).float())
        spread[len(spread) - self._pixels :] = 1
        self.centre.copy_(mean)
        self.scale.copy_(1 / spread.where(spread > MIN_SPREAD, 1))

    def forward(self, observation: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        if not self._is_picture:
            x = (self.arranged(observation, torch.float32) - self.centre) * self.scale
            return x.asinh().to(dtype)  # good play goes far beyond what random play has shown
        return self.scaled(self.arranged(observation, dtype), self.centre)

    def scaled(self, x: Tensor, centre: Tensor) -> Tensor:
        return x.sub_(centre.to(x.dtype)).mul_(1 / CONTRAST) if self.is_bytes else x - centre.to(x.dtype)


class MotionInput(CentredInput):
    """Shows a stack of pictures as the change from each frame to the next, and faintly, the latest frame.

    Scores and scenery are large and bright, and a ball is a pixel or two. This gives the ball its say.
    """

    own: Tensor
    following: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__(spaces)
        channels, height, width = self.centre.shape[1:]
        self._frame_channels = channels // spaces.shape[0]
        is_latest = (torch.arange(channels) >= channels - self._frame_channels).repeat(height * width)
        unit = 1 / CONTRAST if self.is_bytes else 1.0
        # Each number of the output is a weighted sum of its own input and the same pixel's in the next frame.
        self.register_buffer("own", torch.where(is_latest, STILL_SHARE * unit, -unit), persistent=False)
        self.register_buffer(
            "following", torch.where(is_latest, 0, unit)[: -self._frame_channels], persistent=False
        )

    def scaled(self, x: Tensor, centre: Tensor) -> Tensor:
        pixels, shift = x.movedim(1, -1), self._frame_channels
        x = pixels.flatten(1)
        own, following = self.own[: x.shape[1]], self.following[: x.shape[1] - shift]
        background = centre.movedim(1, -1).flatten(1) * -own.clamp(min=0)
        y = torch.addcmul(background.to(x.dtype), x, own.to(x.dtype))
        y[:, :-shift].addcmul_(x[:, shift:], following.to(x.dtype))
        return y.unflatten(1, pixels.shape[1:]).movedim(-1, 1)


def make_input(kind: InputKind, spaces: Spaces) -> Input:
    if kind == "motion" and spaces.stacked and spaces.is_picture:
        return MotionInput(spaces)
    return Input(spaces) if kind == "scaled" else CentredInput(spaces)
