"""The optimizer step: gradients, clipping, and no step at all unless they are finite."""

import math
from collections.abc import Sequence

import torch as th

from sb3_horizon.backends.autograd import backward

CLIPPING_EPS = 1e-6  # as in clip_grad_norm_


def optimizer_step(
    optimizer: th.optim.Optimizer,
    loss: th.Tensor,
    learning_rates: th.Tensor,
    max_grad_norm: float | None = None,
    enabled: th.Tensor | None = None,
) -> th.Tensor:
    """Do what ``zero_grad``, ``backward``, ``clip_grad_norm_`` and ``step`` do, and give the gradient's norm.

    Unless both it and the loss are finite, the weights and the optimiser's state stay as they were.

    :param learning_rates: (groups,), those of the optimiser's groups. A trace would freeze them as numbers.
    :param enabled: a boolean that has to be true for the step to be taken
    """
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for parameter in parameters:
        parameter.grad = None
    backward(loss)
    with th.no_grad():
        gradients = [gradient for parameter in parameters if (gradient := parameter.grad) is not None]
        norm = th.linalg.vector_norm(th.stack(th._foreach_norm(gradients)))
        is_finite = norm + loss.abs() < math.inf
        is_taken = is_finite if enabled is None else is_finite & enabled
        if is_plain_adam(optimizer):
            excess = None if max_grad_norm is None else ((norm + CLIPPING_EPS) / max_grad_norm).clamp_min_(1)
            _fused_adam(optimizer, learning_rates, excess, is_taken.float())
        elif is_taken:  # which waits for the device
            if max_grad_norm is not None:
                th.nn.utils.clip_grads_with_norm_(parameters, max_grad_norm, norm)
            optimizer.step()
    return norm


def is_plain_adam(optimizer: th.optim.Optimizer) -> bool:
    """Whether its step is torch's fused kernel and nothing else, on a device where that kernel can skip itself."""
    is_watched = (
        "step" in vars(optimizer) or optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks
    )
    if type(optimizer) not in (th.optim.Adam, th.optim.AdamW) or is_watched:
        return False
    return all(
        group["fused"] and not (group["amsgrad"] or group["params"][0].is_mps) for group in optimizer.param_groups
    )


def adam_state(optimizer: th.optim.Optimizer, parameter: th.Tensor) -> dict[str, th.Tensor]:
    """Made at its first use, as Adam would."""
    state = optimizer.state[parameter]
    if not state:
        state["step"] = th.zeros((), dtype=th.float32, device=parameter.device)
        state["exp_avg"], state["exp_avg_sq"] = th.zeros_like(parameter), th.zeros_like(parameter)
    return state


def _fused_adam(
    optimizer: th.optim.Optimizer, learning_rates: th.Tensor, excess: th.Tensor | None, is_taken: th.Tensor
) -> None:
    """Around a small network, the bookkeeping of ``Adam.step`` costs more than its arithmetic."""
    for group, learning_rate in zip(optimizer.param_groups, learning_rates.unbind(), strict=True):
        if parameters := [parameter for parameter in group["params"] if parameter.grad is not None]:
            states = [adam_state(optimizer, parameter) for parameter in parameters]
            steps = [state["step"] for state in states]
            th._foreach_add_(steps, [is_taken] * len(steps))
            (th._fused_adamw_ if group["decoupled_weight_decay"] else th._fused_adam_)(
                parameters,
                [parameter.grad for parameter in parameters],
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                steps,
                lr=learning_rate,
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                weight_decay=group["weight_decay"],
                eps=group["eps"],
                amsgrad=False,
                maximize=group["maximize"],
                grad_scale=excess,
                found_inf=1 - is_taken,
            )


def adam_formula(
    is_decoupled: bool,
    *lists: Sequence[th.Tensor],
    lr: th.Tensor,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    found_inf: th.Tensor,
    grad_scale: th.Tensor | None = None,
) -> None:
    """What that kernel does, for the compiler, which can then work out a gradient in the pass that applies it."""
    parameters, gradients, averages, squares, _, steps = lists
    is_skipped = found_inf > 0
    for parameter, gradient, average, square, step in zip(parameters, gradients, averages, squares, steps, strict=True):
        gradient = gradient if grad_scale is None else gradient * grad_scale.reciprocal()
        gradient, decayed = -gradient if maximize else gradient, parameter
        if weight_decay and is_decoupled:
            decayed = parameter * (1 - lr * weight_decay)
        elif weight_decay:
            gradient = gradient + weight_decay * parameter
        new_average = beta1 * average + (1 - beta1) * gradient
        new_square = beta2 * square + (1 - beta2) * gradient * gradient
        correction = (1 - beta2 ** step.double()).sqrt()
        step_size = (lr * correction / (1 - beta1 ** step.double())).float()
        stepped = decayed - step_size * new_average / (new_square.sqrt() + eps * correction.float())
        for old, new in ((parameter, stepped), (average, new_average), (square, new_square)):
            old.copy_(th.where(is_skipped, old, new))
