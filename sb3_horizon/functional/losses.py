"""The distributional losses. Each takes (batch, k) twice and gives (batch,)."""

import torch as th


def categorical_loss(logits: th.Tensor, target: th.Tensor) -> th.Tensor:
    """The KL divergence from the target probabilities: C51's cross-entropy, less a constant."""
    log_target = target.clamp_min(th.finfo(target.dtype).tiny).log_()
    return (target * (log_target - logits.log_softmax(dim=1))).sum(dim=1)


def quantile_loss(quantiles: th.Tensor, target: th.Tensor, levels: th.Tensor | None = None) -> th.Tensor:
    """The quantile Huber loss, summed over the predicted quantiles and averaged over the target's samples.

    Its gradient is worked out here, which takes a quarter of the time that autograd does over all the pairs.

    :param levels: those of the quantiles, (batch, k), or None if they are evenly spaced
    """
    n_quantiles, fixed = quantiles.shape[1], quantiles.detach()
    if levels is None:
        levels = (th.arange(n_quantiles, device=quantiles.device) + 0.5) / n_quantiles
    errors = target.detach().unsqueeze(1) - fixed.unsqueeze(2)  # (batch, quantiles, samples)
    slopes = errors.clamp(-1, 1)  # Huber's loss is slope * (error - slope / 2)
    errors.sub_(slopes, alpha=0.5)
    gradients = slopes.addcmul_(slopes.abs(), 2 * levels.unsqueeze(-1) - 1)  # twice the slope, weighted by its side
    gradient = -gradients.mean(dim=2)
    return (gradients.mul_(errors).mean(dim=2) + gradient * (quantiles - fixed)).sum(dim=1) / 2


def conservative_loss(values: th.Tensor, legal: th.Tensor | None, actions: th.Tensor) -> th.Tensor:
    """How far the soft maximum lies above the value of the action in the data, as in CQL (Kumar et al., 2020).

    :param values: (batch, actions), over the temperature
    :param legal: (batch, actions), or None if all are
    :param actions: (batch,)
    """
    rivals = values if legal is None else values.where(legal, -th.inf)
    return rivals.logsumexp(dim=1) - values.gather(1, actions[:, None])[:, 0]
