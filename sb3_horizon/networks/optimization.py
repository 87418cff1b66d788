"""One clipped gradient step."""

import math
from typing import Any

import torch as th

from sb3_horizon.networks.shortcuts import without_gradients

ONE = th.tensor(1.0, dtype=th.float32, device="cpu")


def descend(optimizer: th.optim.Optimizer, loss: th.Tensor, max_grad_norm: float | None) -> None:
    """Do what ``zero_grad``, ``backward``, ``clip_grad_norm_`` and ``step`` do.

    Around a small network, their bookkeeping costs more than their arithmetic. So on the CPU, once fused Adam has
    made its state, its kernel is called directly, and clips the gradients as it reads them.
    """
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for parameter in parameters:
        parameter.grad = None
    loss.backward()
    gradients: list[Any] = [parameter.grad for parameter in optimizer.state]
    states = optimizer.state.values()
    is_settled = len(states) == len(parameters) and all(states) and all(gradient is not None for gradient in gradients)
    if not (is_settled and loss.is_cpu and _is_plain_fused_adam(optimizer)):
        if max_grad_norm is not None:
            total = th.nn.utils.clip_grad_norm_(parameters, max_grad_norm)
            if total.is_cpu:  # another device would be waited for
                _check_norm(float(total))
        optimizer.step()
        return

    group = optimizer.param_groups[0]
    steps = [state["step"] for state in states]
    with without_gradients():
        excess = None
        if max_grad_norm is not None:
            norm = math.hypot(*map(float, th._foreach_norm(gradients)))
            _check_norm(norm)
            excess = None if norm <= max_grad_norm else ONE * norm / max_grad_norm
        th._foreach_add_(steps, [ONE] * len(steps))
        th._fused_adam_(
            list(optimizer.state),
            gradients,
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            steps,
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            amsgrad=False,
            maximize=group["maximize"],
            grad_scale=excess,
        )


def _check_norm(norm: float) -> None:
    if not math.isfinite(norm):
        raise ValueError("The gradient is not finite, so the weights are unchanged. Lower the learning rate.")


def _is_plain_fused_adam(optimizer: th.optim.Optimizer) -> bool:
    group, *other_groups = optimizer.param_groups
    if type(optimizer) is not th.optim.Adam or other_groups:
        return False
    is_watched = (
        "step" in vars(optimizer) or optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks
    )
    return group["fused"] and not (is_watched or group["amsgrad"] or group["decoupled_weight_decay"])
