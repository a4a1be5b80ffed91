"""The first layer, which brings one array of observations to the layout and the scale that a torso wants."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal

import torch
from torch import Tensor, nn

from dqn.errors import UserError
from dqn.spaces import Piece, Spaces

InputKind = Literal["scaled", "centred", "motion"]

CONTRAST = 64  # the grey levels between a typical sprite and its background
STILL_SHARE = 0.25  # how much the latest frame counts beside the changes
MEASUREMENTS_KEPT = 100  # older ones fade, so that a long run follows where its play goes
BACKGROUND_SAMPLES = 256  # with fewer, the background is measured again
MAX_ONE_HOT = 100_000


class Input(nn.Module):
    """Takes raw observations, and returns floats. Bytes are scaled to [0, 1], and categories become one-hot.

    An image comes out as [batch, channels, height, width], and anything else as [batch, features].
    """

    wants_samples = False

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.spaces, self.is_bytes = spaces, spaces.dtype == "uint8"
        pieces = _joined(spaces.pieces) if spaces.is_table else spaces.pieces
        self._sizes = [piece.size for piece in pieces]
        self.pieces = nn.ModuleList((OneHot if piece.levels else Numbers)(piece) for piece in pieces)

    def forward(self, observation: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        return self.scaled(self.arranged(observation, dtype), None)

    def measure(self, observations: Tensor) -> None:
        """Updates the layer's statistics, if it has any, from a sample of observations."""

    def scaled(self, x: Tensor, centre: Any) -> Tensor:
        """Scales arranged observations. It works pixel by pixel, so it takes parts of pictures too."""
        return x.mul_(1 / self.spaces.brightest) if self.is_bytes else x  # the conversion copied the bytes

    def arranged(self, observation: Tensor, dtype: torch.dtype) -> Tensor:
        if self._sizes:
            columns = observation.split(self._sizes, dim=1)
            return torch.cat([piece(x) for piece, x in zip(self.pieces, columns, strict=True)], 1).to(dtype)
        if not self.spaces.is_image:
            return (observation if observation.ndim == 2 else observation.unsqueeze(1).flatten(1)).to(dtype)
        return self.channels_first(observation).to(dtype, memory_format=torch.channels_last)

    def channels_first(self, pictures: Tensor) -> Tensor:
        x = pictures.movedim(-1, -3) if self.spaces.channels_last else pictures
        return x.unsqueeze(1).flatten(1, -3)

    def blank(self) -> Tensor:
        return self.arranged(torch.zeros(1, *self.spaces.shape), torch.float32)


class Numbers(nn.Module):
    def __init__(self, piece: Piece) -> None:
        super().__init__()
        self.shape, self.input = piece.shape, Input(piece.spaces)

    def forward(self, flat: Tensor) -> Tensor:
        if len(self.shape) < 2 and not self.input.is_bytes:
            return flat
        return self.input(flat.reshape(-1, *self.shape).clone(), flat.dtype).flatten(1)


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
        return (flat[:, self.column] == self.level).to(flat.dtype)


class Standardised(Input):
    """Returns asinh((x - mean) / deviation) for each number, so that its unit and offset do not matter.

    The mean and the deviation keep up with training. asinh is linear near zero and logarithmic far from it,
    which keeps a rare or new value from swamping the others. A number that has never varied is ignored.
    """

    wants_samples = True
    origin: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__(spaces)
        self.measurements = 0
        self.register_buffer("origin", torch.zeros_like(self.blank()))
        self.register_buffer("centre", torch.zeros_like(self.blank()))
        self.register_buffer("scale", torch.ones_like(self.blank()))

    def forward(self, observation: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        return _asinh((self._from_origin(observation) - self.centre) * self.scale).to(dtype)

    def measure(self, observations: Tensor) -> None:
        if self.spaces.stacked:  # the zeros that pad a game's first stacks are no measurements
            observations = observations[:, -1:].expand_as(observations)
        if not self.measurements and observations.dtype == torch.float64:
            self.origin.copy_(self.arranged(observations[:1], torch.float64))
        x = self._from_origin(observations)
        self.measurements += 1
        share = 1 / min(self.measurements, MEASUREMENTS_KEPT)
        spread, shift = torch.std_mean(x - x[:1], 0, correction=0)  # exactly zero for a constant
        shift = shift + (x[:1] - self.centre)
        earlier = torch.where(self.scale > 0, 1 / self.scale, 0)
        # The deviation of the mixture of the earlier samples and these. hypot cannot overflow.
        kept = earlier.hypot(share**0.5 * shift) * (1 - share) ** 0.5
        deviation = kept.hypot(share**0.5 * spread)
        self.centre.add_(share * shift)
        self.scale.copy_(torch.where(deviation > 1e-30, 1 / deviation, 0))

    def get_extra_state(self) -> int:
        return self.measurements

    def set_extra_state(self, measurements: int) -> None:
        self.measurements = measurements

    def _from_origin(self, observation: Tensor) -> Tensor:
        """In float32, a number such as 1.7e9 + 0.5 would lose what varies. So the bulk goes first."""
        if observation.dtype != torch.float64:
            return self.arranged(observation, torch.float32)
        return (self.arranged(observation, torch.float64) - self.origin).float()


class CentredPicture(Input):
    """Returns a picture less its background, so that gradients come from what moves.

    The background is the median of each pixel, measured once, before learning starts. Screens of bytes are
    divided by the usual contrast, and any other picture by the range of each of its channels.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__(spaces)
        self.wants_samples, self.is_squashed = True, not self.is_bytes
        self.register_buffer("centre", torch.zeros_like(self.blank()))
        self.register_buffer("scale", torch.full((self.centre.shape[1], 1, 1), 1 / CONTRAST))

    def forward(self, observation: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        x = self.arranged(observation, dtype if self.is_bytes else torch.float32)
        return self.scaled(x, self.centre).to(dtype)

    def measure(self, observations: Tensor) -> None:
        if not self.wants_samples:
            return
        self.wants_samples = len(observations) < BACKGROUND_SAMPLES
        x = self.arranged(observations, torch.float32)
        self.centre.copy_(x.median(0).values)
        frames = self.spaces.shape[0] if self.spaces.stacked else 1
        latest = x[:, -(x.shape[1] // frames) :]
        ranges = (latest.amax((0, 2, 3)) - latest.amin((0, 2, 3))).repeat(frames)
        ranges = ranges.where(ranges > 0, ranges.max().where(ranges.max() > 0, 1))
        is_screen = (ranges.max() > CONTRAST) & self.is_bytes
        self.scale.copy_(torch.where(is_screen, 1 / CONTRAST, 2 / ranges).view_as(self.scale))

    def scaled(self, x: Tensor, centre: Tensor) -> Tensor:
        x = self.compared(x, centre.to(x.dtype))
        return _asinh(x) if self.is_squashed else x

    def compared(self, x: Tensor, centre: Tensor) -> Tensor:
        return (x - centre).mul_(self.scale.to(x.dtype))

    def get_extra_state(self) -> list[bool]:
        return [self.wants_samples, self.is_squashed]

    def set_extra_state(self, flags: list[bool]) -> None:
        self.wants_samples, self.is_squashed = flags


class MotionPicture(CentredPicture):
    """Returns a stack of pictures as its changes, since a ball is a pixel or two among bright scenery.

    Channel i is frame i + 1 minus frame i. The last is 0.25 x (the latest frame - the background).
    """

    def compared(self, x: Tensor, centre: Tensor) -> Tensor:
        frame = x.shape[1] // self.spaces.shape[0]  # in channels
        changes, still = x[:, frame:] - x[:, :-frame], STILL_SHARE * (x[:, -frame:] - centre[:, -frame:])
        return torch.cat([changes, still], 1).mul_(self.scale.to(x.dtype))


def _joined(columns: Sequence[Piece]) -> list[Piece]:
    """Neighbouring columns of one kind as one piece. A layer for each would outlast the network."""
    runs = (list(run) for _, run in groupby(columns, lambda column: bool(column.levels)))
    return [
        Piece((), (sum(x.size for x in run),), levels=tuple(n for x in run for n in x.levels)) for run in runs
    ]


def _asinh(x: Tensor) -> Tensor:
    """PyTorch's own takes one number at a time on a CPU, which for wide inputs outlasts the network."""
    size = x.abs().clamp(max=1e18)
    return (size + (size * size + 1).sqrt()).log() * x.sign()


def make_input(kind: InputKind, spaces: Spaces) -> Input:
    if kind == "scaled":
        return Input(spaces)
    if not spaces.is_picture:
        return Standardised(spaces)
    return MotionPicture(spaces) if kind == "motion" and spaces.stacked else CentredPicture(spaces)
