"""Per-sample losses, as pure functions. Targets carry no gradient."""

import torch
from torch import Tensor
from torch.nn import functional


def td_loss(value: Tensor, target: Tensor, huber_delta: float | None) -> Tensor:
    """Half the squared error. Past `huber_delta` it grows linearly, which clips the error in the gradient."""
    if huber_delta is None:
        return 0.5 * (value - target).square()
    return functional.huber_loss(value, target, reduction="none", delta=huber_delta)


def squash(x: Tensor, eps: float) -> Tensor:
    """h(x) = sign(x) (√(|x| + 1) - 1) + εx, in a form that keeps its digits and its slope near zero."""
    return x / ((x.abs() + 1).sqrt() + 1) + eps * x


def unsquash(y: Tensor, eps: float) -> Tensor:
    """The inverse of `squash`. With u = √(|x| + 1) - 1, it solves εu² + (1 + 2ε)u = |y|."""
    slope = 1 + 2 * eps
    u = 2 * y / (slope + torch.sqrt(slope**2 + 4 * eps * y.abs()))
    return u * (u.abs() + 2)


def project(atoms: Tensor, probabilities: Tensor, support: Tensor) -> Tensor:
    """Share each atom's probability between its two neighbours on an even support.

    Bellemare et al. 2017, equation 7. Shapes: [batch, atoms], [batch, atoms] and [support].
    """
    distance = (atoms.clamp(support[0], support[-1])[:, :, None] - support).abs() / (support[1] - support[0])
    return (probabilities[:, :, None] * (1 - distance).clamp(min=0)).sum(1)


def gaussian_histogram(means: Tensor, sigma: float, support: Tensor) -> Tensor:
    """The share of a normal distribution in the bin around each atom of an even support: [batch, atoms]."""
    distance, half = support - means.clamp(support[0], support[-1])[:, None], (support[1] - support[0]) / 2
    shares = ((distance + half) / (sigma * 2**0.5)).erf() - ((distance - half) / (sigma * 2**0.5)).erf()
    return shares / shares.sum(1, keepdim=True)


def quantile_loss(quantiles: Tensor, fractions: Tensor, targets: Tensor, kappa: float) -> Tensor:
    """The quantile Huber loss, summed over quantiles and averaged over targets.

    Dabney et al. 2018 (IQN), equation 3. Shapes: [batch, N], [batch, N] and [batch, N'].
    """
    pairs = (*quantiles.shape, targets.shape[1])
    predicted, target = quantiles[:, :, None].expand(pairs), targets[:, None, :].expand(pairs)
    asymmetry = (fractions[:, :, None] - (target < predicted).float()).abs()
    # Huber(u) / κ, which is |u| in the limit κ = 0.
    huber = functional.smooth_l1_loss(predicted, target, reduction="none", beta=kappa)
    return (asymmetry * huber).mean(2).sum(1)
