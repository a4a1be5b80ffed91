"""Terms for learning from logs, in which a mistaken hope for an untried action is never put right."""

from torch import Tensor
from torch.nn import functional

from dqn.agents.backups import legal
from dqn.agents.objective import LossTerm
from dqn.experience import Batch
from dqn.networks.heads import Prediction

LOGIT_PENALTY = 0.01


class Conservative(LossTerm):
    """CQL: α (log Σₐ exp Q(s, a) - Q(s, logged a)) lowers the other actions (Kumar et al. 2020)."""

    def __init__(self, alpha: float) -> None:
        super().__init__()
        self.alpha = alpha

    def loss(self, batch: Batch, prediction: Prediction) -> Tensor:
        gap = functional.cross_entropy(legal(prediction.q, batch.mask), batch.action, reduction="none")
        self.log("train/conservative_gap", gap)
        return self.alpha * gap


class Imitation(LossTerm):
    """BCQ: teaches the network's `ActionFilter` which actions the logs take (Fujimoto et al. 2019)."""

    def loss(self, batch: Batch, prediction: Prediction) -> Tensor:
        logits = prediction.behaviour
        surprise = functional.cross_entropy(legal(logits, batch.mask), batch.action, reduction="none")
        self.log("train/imitation_loss", surprise)
        return surprise + LOGIT_PENALTY * logits.square().mean(1)
