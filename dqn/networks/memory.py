"""A recurrent layer between the torso and the head, for games that one observation does not describe."""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from dqn.experience import Observation
from dqn.networks.layers import Dense

MemoryKind = Literal["none", "gru", "lstm"]

LONGEST_TIMESCALE = 100  # in steps, of the units as they start


class History(NamedTuple):
    """How a batch of observations follow one another.

    Sequences are cut into pieces where a game ends. The first piece of each continues from its stored
    state, once that has been brought up to date on the steps of the burn-in. Other pieces start blank.
    """

    state: Tensor  # [sequences, state]
    burn_in: Observation | None  # [sequences x steps, ...]
    burn_in_action: Tensor  # [sequences, steps]: the action before each, as `Memory` takes it
    burn_in_ended: Tensor  # [sequences, steps]
    opening: Tensor  # [sequences]: the first piece of each
    place: Tensor  # [batch]: position x pieces + piece
    last_action: Tensor  # [batch]
    longest: int
    pieces: int


class Memory(nn.Module):
    """A GRU or an LSTM that takes the torso's features and the last action (Kapturowski et al. 2019).

    It returns its input beside its output, so that what is in plain sight need not pass through it. A
    player's memory is one row of `width` numbers: the cell's state, and then 1 + the last action. All are
    zero at the start of a game.
    """

    def __init__(self, kind: MemoryKind, inlet: Dense, units: int, num_actions: int) -> None:
        super().__init__()
        self.inlet, self.units, self.num_actions, self.is_lstm = inlet, units, num_actions, kind == "lstm"
        self.cell = (nn.LSTMCell if self.is_lstm else nn.GRUCell)(units + num_actions, units)
        self.width, self.num_outputs = (1 + self.is_lstm) * units + 1, 2 * units
        # Units that forget within a few steps would pass no gradient to a distant cause (Tallec and Ollivier
        # 2018). In both cells, the second gate says how much is kept.
        keeping = torch.linspace(0, math.log(LONGEST_TIMESCALE), units)
        self.cell.bias_hh.data[units : 2 * units] = keeping

    def forward(self, features: Tensor, memory: Tensor | None) -> tuple[Tensor, Tensor]:
        """One step. Returns the output, and the memory, in which the caller then notes its action."""
        if memory is None:
            memory = features.new_zeros(features.shape[0], self.width, dtype=torch.float32)
        x = self._input(features, memory[:, -1])
        with self._in_float32(x):
            state = self._step(x, memory[:, :-1])
        return self._output(x, state, features.dtype), torch.cat([state, memory[:, -1:]], 1)

    def burn_in(self, features: Tensor, history: History) -> Tensor:
        """The state of each sequence after its burn-in, whose features these are."""
        state = history.state
        x = self._input(features, history.burn_in_action.flatten()).unflatten(0, (len(state), -1))
        with self._in_float32(x):
            for step, ended in zip(x.unbind(1), history.burn_in_ended.unbind(1), strict=True):
                state = self._step(step, state) * ~ended[:, None]
        return state

    def unroll(self, features: Tensor, state: Tensor, history: History) -> Tensor:
        """The output for each observation of a batch, where `state` is that of each sequence."""
        x = self._input(features, history.last_action)
        starts = state.new_zeros(history.pieces, state.shape[1]).index_copy(0, history.opening, state)
        with self._in_float32(x):
            return self._output(x, self.run_pieces(x, starts, history), features.dtype)

    def run_pieces(self, x: Tensor, starts: Tensor, history: History) -> Tensor:
        """The cell's output for each input. The pieces run side by side, padded to the longest."""
        padded = x.new_zeros(history.longest * history.pieces, x.shape[1]).index_copy(0, history.place, x)
        hidden = self.run(padded.unflatten(0, (history.longest, -1)), starts)
        return hidden.flatten(0, 1).index_select(0, history.place)

    def run(self, steps: Tensor, state: Tensor) -> Tensor:
        """From inputs [time, batch, ...] to the cell's outputs."""
        outputs = []
        for step in steps:
            state = self._step(step, state)
            outputs.append(state[:, : self.units])
        return torch.stack(outputs)

    def _step(self, x: Tensor, state: Tensor) -> Tensor:
        return torch.cat(self.cell(x, state.chunk(2, 1)), 1) if self.is_lstm else self.cell(x, state)

    def _input(self, features: Tensor, last_action: Tensor) -> Tensor:
        taken = last_action[:, None] == torch.arange(1, self.num_actions + 1, device=features.device)
        return torch.cat([self.inlet(features), taken.float()], 1)

    def _output(self, x: Tensor, state: Tensor, dtype: torch.dtype) -> Tensor:
        return torch.cat([x[:, : self.units], state[:, : self.units]], 1).to(dtype)

    @staticmethod
    def _in_float32(x: Tensor) -> torch.autocast:
        """Rounding would add up over the steps."""
        return torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False)
