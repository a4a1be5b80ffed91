"""An auxiliary task that gives the torso something to learn from at every step, rewarded or not."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dqn.agents.objective import LossTerm
from dqn.experience import Batch, Future
from dqn.networks.heads import Prediction
from dqn.networks.layers import Flatten
from dqn.networks.q_network import QNetwork


class LatentPrediction(LossTerm):
    """Predicts the features of the next `steps` observations from the actions (Schwarzer et al. 2021).

    A transition model rolls the torso's features forward. The hidden layer of the Q-network projects them,
    and the loss is `weight` x the mean of 1 - cos(prediction, the target network's projection).
    """

    def __init__(self, steps: int, weight: float) -> None:
        super().__init__()
        self.future_steps, self.weight = steps, weight

    def attach(self, network: QNetwork) -> None:
        self._map = height, width, channels = _feature_map(network)
        side, actions = 3 if min(height, width) > 1 else 1, network.spaces.num_actions
        self.transition = nn.Sequential(
            nn.Conv2d(channels + actions, channels, side, padding=side // 2),
            nn.ReLU(),
            nn.Conv2d(channels, channels, side, padding=side // 2),
            nn.ReLU(),
        )
        projected = sum(stream.layers[0].out_features for stream in network.streams())  # type: ignore[misc]
        self.predictor = nn.Linear(projected, projected)

    def loss(self, batch: Batch, prediction: Prediction) -> Tensor:
        future: Future = batch.extras["future"]
        with torch.no_grad():
            lagging = self.target_network
            wanted = _projected(lagging, lagging.encoder(future.observation, lagging.precision).float())
        planes = functional.one_hot(future.action, self.network.spaces.num_actions).float()
        latent, rolled = prediction.features.unflatten(1, self._map), []
        for plane in planes.unbind(1):
            both = torch.cat([latent, plane[:, None, None].expand(*latent.shape[:3], -1)], 3)
            latent = self.transition(both.movedim(3, 1)).movedim(1, 3)
            rolled.append(latent.flatten(1))
        predicted = self.predictor(_projected(self.network, torch.stack(rolled, 1).flatten(0, 1)))
        distance = 1 - functional.cosine_similarity(predicted, wanted).view_as(future.action)
        loss = (distance * future.same_game).mean(1)
        self.log("train/latent_loss", loss.mean())
        return self.weight * loss


def _projected(network: QNetwork, features: Tensor) -> Tensor:
    return torch.cat([stream.layers[0](features) for stream in network.streams()], 1)


def _feature_map(network: QNetwork) -> tuple[int, ...]:
    """The height, width and channels of the features. Those of no single convolution count as one pixel."""
    shapes: list[tuple[int, ...]] = []
    last = [*network.encoder.modules()][-1]
    if isinstance(last, Flatten):
        with last.register_forward_pre_hook(lambda _, x: shapes.append((*x[0].shape[2:], x[0].shape[1]))):
            network.features(network.blank_observations(1))
    fits = shapes and torch.Size(shapes[0]).numel() == network.num_features
    return shapes[0] if fits else (1, 1, network.num_features)
