"""One clipped gradient step."""

import math

import torch as th

from sb3_horizon.networks.noisy_adam import step_noisy_layer
from sb3_horizon.networks.noisy_kernel import NoisyGradient, backward_holding
from sb3_horizon.networks.shortcuts import ONE, without_gradients

MAX_THREADS_TO_HOLD = 2  # the step for noisy layers has one thread, and more than these make torch's the faster


def descend(optimizer: th.optim.Optimizer, loss: th.Tensor, max_grad_norm: float | None) -> None:
    """Do what ``zero_grad``, ``backward``, ``clip_grad_norm_`` and ``step`` do.

    Around a small network, their bookkeeping costs more than their arithmetic. So on the CPU, once fused Adam has
    made its state, its kernel is called directly, and clips the gradients as it reads them.
    """
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for parameter in parameters:
        parameter.grad = None
    is_settled = len(optimizer.state) == len(parameters) and all(optimizer.state.values())
    if is_settled and loss.is_cpu and _is_plain_fused_adam(optimizer):
        _descend_directly(optimizer, loss, max_grad_norm)
        return
    loss.backward()
    if max_grad_norm is not None:
        total = th.nn.utils.clip_grad_norm_(parameters, max_grad_norm)
        if total.is_cpu:  # another device would be waited for
            _check_norm(float(total))
    optimizer.step()


def _descend_directly(optimizer: th.optim.Optimizer, loss: th.Tensor, max_grad_norm: float | None) -> None:
    group = optimizer.param_groups[0]
    holds = th.get_num_threads() <= MAX_THREADS_TO_HOLD and not (group["weight_decay"] or group["maximize"])
    held = backward_holding(loss, optimizer.state if holds else ())
    stepped = [(part, grad, state) for part, state in optimizer.state.items() if (grad := part.grad) is not None]
    parameters, gradients, states = zip(*stepped, strict=True)
    steps = [state["step"] for state in states]
    with without_gradients():
        excess = 1.0
        if max_grad_norm is not None:
            norm = math.hypot(*map(float, th._foreach_norm(gradients)), *map(NoisyGradient.norm, held))
            _check_norm(norm)
            if norm > max_grad_norm:
                excess = norm / max_grad_norm if max_grad_norm > 0 else math.inf
        th._foreach_add_(steps, [ONE] * len(steps))
        th._fused_adam_(
            parameters,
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
            grad_scale=None if excess == 1 else ONE * excess,
        )
        for gradient in held:
            step_noisy_layer(optimizer, gradient, excess)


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
