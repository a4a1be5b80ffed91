"""Heads say what a network predicts for each action, and how far that is from a target."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dqn.networks.losses import gaussian_histogram, project, quantile_loss, squash, td_loss, unsquash
from dqn.networks.noise import Noise, midpoints

NEW_ATOM_PENALTY = 8  # in logits: unlikely, and yet quick to learn
TYPICAL_RETURN = 5.0  # in the network's units


class Prediction(NamedTuple):
    """What a network says of a batch of observations."""

    q: Tensor  # [batch, actions]
    outputs: Tensor  # [batch, actions, K]: values, log-probabilities or quantiles
    fractions: Tensor | None = None  # [batch, K]: where the quantiles lie
    features: Any = None  # [batch, features]: the torso's output, which the network fills in
    memory: Any = None  # [batch, width]: what a recurrent network takes to its next step
    behaviour: Any = None  # [batch, actions]: the logits of an `ActionFilter`

    def rows(self, index: Tensor | slice) -> "Prediction":
        return Prediction._make(part if part is None else part[index] for part in self)

    def of(self, action: Tensor) -> Tensor:
        """The outputs for one action per sample: [batch, K]."""
        return self.outputs.gather(1, action.view(-1, 1, 1).expand(-1, 1, self.outputs.shape[2])).squeeze(1)

    def value_of(self, action: Tensor) -> Tensor:
        """Q(s, a): [batch]."""
        return self.q.gather(1, action.unsqueeze(1)).squeeze(1)


class Target(NamedTuple):
    """The target r + γ Σₐ w(a) Z⁻(s′, a), where Z⁻ is whatever the target network predicts for an action."""

    reward: Tensor  # [batch]
    discount: Tensor  # [batch]
    weights: Tensor  # [batch, actions]
    next: Prediction

    @classmethod
    def of_returns(cls, returns: Tensor) -> "Target":
        """The target for returns that are known in full, so that nothing follows them."""
        zeros = torch.zeros_like(returns)
        return cls(returns, zeros, zeros[:, None], Prediction(zeros[:, None], zeros[:, None, None]))

    def shift(self, values: Tensor) -> Tensor:
        return self.reward[:, None] + self.discount[:, None] * values

    def average(self, outputs: Tensor) -> Tensor:
        return (self.weights[:, :, None] * outputs).sum(1)

    def values(self) -> Tensor:
        """The target for each output, where outputs are values or quantiles: [batch, K]."""
        return self.shift(self.average(self.next.outputs))

    def mean(self) -> Tensor:
        """The expected return: [batch]."""
        return self.reward + self.discount * (self.weights * self.next.q).sum(1)


class Loss(NamedTuple):
    """Each sample's loss, and the priority with which replay should draw it again."""

    loss: Tensor  # [batch]
    priority: Tensor  # [batch]


class Head(nn.Module):
    """Turns the network's last layer into Q-values, and compares a prediction with its target."""

    outputs_per_action = 1  # K

    def attach(self, features: int, noise: Noise) -> None:
        """Called once, for heads that have layers or randomness of their own."""

    def forward(self, features: Tensor, stream: nn.Module, learning: bool) -> Prediction:
        """Takes [batch, features], which `stream` maps to [batch, actions, K]. Acting is not `learning`."""
        raise NotImplementedError

    def loss(self, prediction: Prediction, action: Tensor, target: Target) -> Loss:
        """Compares the prediction for each sample's `action`, [batch], with its target."""
        raise NotImplementedError

    def rescaling(self, ratio: float, shift: float) -> tuple[Tensor, Tensor]:
        """The matrix [K, K] and offset [K] from the outputs for a return x to those for ratio x + shift."""
        return ratio * torch.eye(self.outputs_per_action), torch.full((self.outputs_per_action,), shift)


class Scalar(Head):
    """One expected return per action (Mnih et al. 2015). The loss is Huber(r + γ Q⁻(s′, a′) - Q(s, a))."""

    def __init__(self, huber_delta: float | None = 1.0) -> None:
        super().__init__()
        self.huber_delta = huber_delta

    def forward(self, features: Tensor, stream: nn.Module, learning: bool) -> Prediction:
        values = stream(features)
        return Prediction(values.squeeze(2), values)

    def loss(self, prediction: Prediction, action: Tensor, target: Target) -> Loss:
        return self.regress(prediction.of(action).squeeze(1), target.values().squeeze(1))

    def regress(self, value: Tensor, target: Tensor) -> Loss:
        """Compares Q(s, a) with its target. Both are [batch]."""
        return Loss(td_loss(value, target, self.huber_delta), (target - value).abs())


class Rescaled(Scalar):
    """Predicts h(Q), where h(x) = sign(x) (√(|x| + 1) - 1) + εx, so that rewards need no clipping.

    The loss is that of h(r + γ Q⁻(s′, a′)) - h(Q(s, a)) (Pohlen et al. 2018).
    """

    def __init__(self, huber_delta: float | None, eps: float) -> None:
        super().__init__(huber_delta)
        self.eps = eps

    def forward(self, features: Tensor, stream: nn.Module, learning: bool) -> Prediction:
        squashed = stream(features)
        return Prediction(unsquash(squashed.squeeze(2), self.eps), squashed)

    def loss(self, prediction: Prediction, action: Tensor, target: Target) -> Loss:
        return self.regress(prediction.of(action).squeeze(1), squash(target.mean(), self.eps))

    def rescaling(self, ratio: float, shift: float) -> tuple[Tensor, Tensor]:
        """No linear change of h(x) is exact, so this is the line through two typical returns."""
        returns = torch.tensor([-TYPICAL_RETURN, TYPICAL_RETURN])
        before, after = squash(returns, self.eps), squash(ratio * returns + shift, self.eps)
        return (after.diff() / before.diff())[None], after.mean(0, keepdim=True)


class Categorical(Head):
    """C51: the probabilities of K fixed returns z (Bellemare et al. 2017, algorithm 1).

    The loss is the cross-entropy against the next distribution, moved to r + γ z and projected back onto z.
    """

    support: Tensor

    def __init__(self, atoms: int, v_min: float, v_max: float) -> None:
        super().__init__()
        self.outputs_per_action = atoms
        self.register_buffer("support", torch.linspace(v_min, v_max, atoms), persistent=False)

    def forward(self, features: Tensor, stream: nn.Module, learning: bool) -> Prediction:
        log_probabilities = stream(features).log_softmax(-1)
        return Prediction((log_probabilities.exp() * self.support).sum(-1), log_probabilities)

    def loss(self, prediction: Prediction, action: Tensor, target: Target) -> Loss:
        wanted = project(target.shift(self.support), target.average(target.next.outputs.exp()), self.support)
        cross_entropy = -(wanted * prediction.of(action)).sum(-1)
        return Loss(cross_entropy, cross_entropy)

    def rescaling(self, ratio: float, shift: float) -> tuple[Tensor, Tensor]:
        """Each atom takes the logit at the place where it lay before. Those beyond the old ends get less."""
        support = self.support.cpu()
        before = (support - shift) / ratio
        beyond = (before - before.clamp(support[0], support[-1])).abs() * ratio / (support[1] - support[0])
        return project(before[:, None], torch.ones(len(support), 1), support), -beyond.clamp(
            max=NEW_ATOM_PENALTY
        )


class Histogram(Categorical):
    """HL-Gauss: the cross-entropy against a Gaussian around r + γ Q⁻(s′, a′) (Farebrother et al. 2024)."""

    def __init__(self, atoms: int, v_min: float, v_max: float, spread: float) -> None:
        super().__init__(atoms, v_min, v_max)
        self.sigma = spread * (v_max - v_min) / (atoms - 1)

    def loss(self, prediction: Prediction, action: Tensor, target: Target) -> Loss:
        value = target.mean()
        cross_entropy = -(gaussian_histogram(value, self.sigma, self.support) * prediction.of(action)).sum(-1)
        return Loss(cross_entropy, (value - prediction.value_of(action)).abs())


class Quantile(Head):
    """QR-DQN: the returns θ at K evenly spread quantiles (Dabney et al. 2018, algorithm 1).

    The loss is the quantile Huber loss of each θᵢ(s, a) against each r + γ θⱼ⁻(s′, a′).
    """

    def __init__(self, quantiles: int, kappa: float) -> None:
        super().__init__()
        self.outputs_per_action, self.kappa = quantiles, kappa

    def forward(self, features: Tensor, stream: nn.Module, learning: bool) -> Prediction:
        quantiles = stream(features)
        fractions = midpoints(self.outputs_per_action, features.device).expand(features.shape[0], -1)
        return Prediction(quantiles.mean(-1), quantiles, fractions)

    def loss(self, prediction: Prediction, action: Tensor, target: Target) -> Loss:
        assert prediction.fractions is not None
        loss = quantile_loss(prediction.of(action), prediction.fractions, target.values(), self.kappa)
        return Loss(loss, loss)


class ImplicitQuantile(Quantile):
    """IQN: returns at sampled quantiles, which enter through cosines (Dabney et al. 2018, equation 4)."""

    def __init__(self, samples: int, acting_samples: int, cosines: int, kappa: float) -> None:
        super().__init__(quantiles=1, kappa=kappa)
        self.samples, self.acting_samples, self.cosines = samples, acting_samples, cosines

    def attach(self, features: int, noise: Noise) -> None:
        self.noise = noise
        self.embedding = nn.Sequential(nn.Linear(self.cosines, features), nn.ReLU())

    def forward(self, features: Tensor, stream: nn.Module, learning: bool) -> Prediction:
        count = self.samples if learning else self.acting_samples
        fractions = self.noise.fractions(features.shape[0], count, features.device)
        frequencies = torch.pi * torch.arange(self.cosines, device=features.device)
        embedded = self.embedding((fractions[:, :, None] * frequencies).cos().to(features.dtype))
        quantiles = stream(features[:, None] * embedded)[..., 0].transpose(1, 2)
        return Prediction(quantiles.mean(-1), quantiles, fractions)
