"""PPO's epochs, with a second value head. Unlike SB3's, they read nothing back for the logs until they end."""

from typing import Any, NamedTuple

import torch as th
from gymnasium import spaces
from torch.nn import functional as F

MIN_DEVIATION = 1e-8
KL_TOLERANCE = 1.5  # as in SB3, the epochs stop at this multiple of target_kl


class Terms(NamedTuple):
    """The parts of a minibatch's loss, and each row's log of the new over the old probability."""

    policy: th.Tensor
    value: th.Tensor
    entropy: th.Tensor
    log_ratios: th.Tensor


def train_epochs(model: Any) -> dict[str, float]:
    """Train on a buffer whose values and returns have a column for each head. Gives what PPO logs."""
    policy, progress = model.policy, model._current_progress_remaining
    clip_range, clip_range_vf = model.clip_range(progress), model.clip_range_vf and model.clip_range_vf(progress)
    parameters, has_drifted = list(policy.parameters()), False
    history: list[Terms] = []
    policy.set_training_mode(True)
    for _ in range(model.n_epochs):
        first_of_epoch = len(history)
        for batch in model.rollout_buffer.get(model.batch_size):
            terms = _terms(model, batch, clip_range, clip_range_vf)
            history.append(Terms(*map(th.Tensor.detach, terms)))
            if has_drifted := model.target_kl is not None and _kl(terms.log_ratios) > KL_TOLERANCE * model.target_kl:
                break
            policy.optimizer.zero_grad()
            _loss(model, terms).backward()
            th.nn.utils.clip_grad_norm_(parameters, model.max_grad_norm, foreach=True)
            policy.optimizer.step()
        model._n_updates += 1
        if has_drifted:
            break

    policy_losses, value_losses, entropies, log_ratios = zip(*history, strict=True)
    logs = {
        "policy_gradient_loss": th.stack(policy_losses).mean(),
        "value_loss": th.stack(value_losses).mean(),
        "entropy_loss": -th.stack(entropies).mean(),
        "loss": _loss(model, history[-1]),
        "approx_kl": _kl(th.cat(log_ratios[first_of_epoch:])),
        "clip_fraction": (th.cat(log_ratios).expm1().abs() > clip_range).float().mean(),
        "std": policy.log_std.detach().exp().mean() if hasattr(policy, "log_std") else None,
        "clip_range": clip_range,
        "clip_range_vf": clip_range_vf,
    }
    return {name: float(value) for name, value in logs.items() if value is not None}


def _terms(model: Any, batch: Any, clip_range: float, clip_range_vf: float | None) -> Terms:
    actions = batch.actions.long().flatten() if isinstance(model.action_space, spaces.Discrete) else batch.actions
    values, log_probs, entropies = model.policy.evaluate_actions(batch.observations, actions)
    advantages, log_ratios, values = batch.advantages, log_probs - batch.old_log_prob, values.flatten()
    if model.normalize_advantage and len(advantages) > 1:
        advantages = (advantages - advantages.mean()) / (advantages.std() + MIN_DEVIATION)
    ratios = log_ratios.exp()
    surrogate = th.min(advantages * ratios, advantages * ratios.clamp(1 - clip_range, 1 + clip_range))
    if clip_range_vf is not None:
        values = batch.old_values + (values - batch.old_values).clamp(-clip_range_vf, clip_range_vf)
    entropy = (-log_probs if entropies is None else entropies).mean()
    return Terms(-surrogate.mean(), F.mse_loss(values, batch.returns), entropy, log_ratios)


def _loss(model: Any, terms: Terms) -> th.Tensor:
    loss = terms.policy.add(terms.value, alpha=2 * model.vf_coef)  # that is a mean over both heads
    return loss.sub(terms.entropy, alpha=model.ent_coef) if model.ent_coef else loss


def _kl(log_ratios: th.Tensor) -> th.Tensor:
    return (log_ratios.expm1() - log_ratios).mean()
