"""The distributional losses. Each takes (batch, k) twice and gives (batch,)."""

import torch as th
from torch.nn import functional as F


def categorical_loss(logits: th.Tensor, target: th.Tensor) -> th.Tensor:
    """The KL divergence from the target probabilities: C51's cross-entropy, less a constant."""
    log_target = target.clamp_min(th.finfo(target.dtype).tiny).log_()
    return (target * (log_target - logits.log_softmax(dim=1))).sum(dim=1)


def quantile_loss(quantiles: th.Tensor, target: th.Tensor) -> th.Tensor:
    """The quantile Huber loss, summed over the predicted quantiles and averaged over the target's samples."""
    n_quantiles = quantiles.shape[1]
    levels = (th.arange(n_quantiles, device=quantiles.device).unsqueeze(1) + 0.5) / n_quantiles
    predicted, target = th.broadcast_tensors(quantiles.unsqueeze(2), target.unsqueeze(1))  # (batch, quantiles, samples)
    weights = th.where(target < predicted, 1 - levels, levels)
    return (weights * F.huber_loss(predicted, target, reduction="none")).mean(dim=2).sum(dim=1)
