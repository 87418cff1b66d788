"""Autograd without its Python layers, which around a small network cost as much as the arithmetic."""

from contextlib import AbstractContextManager

import torch as th

from sb3_horizon.backends.tracing import is_tracing


def without_gradients(keeps_tensors: bool) -> AbstractContextManager:
    """As ``th.no_grad()``, or the faster inference mode, whose tensors autograd cannot use later.

    :param keeps_tensors: whether the block runs code that may keep one for such a use
    """
    return th.no_grad() if keeps_tensors or is_tracing() else th._C._InferenceMode(True)


def backward(loss: th.Tensor) -> None:
    if is_tracing() or not loss.is_cpu:
        loss.backward()
    else:
        th.autograd.Variable._execution_engine.run_backward(
            (loss,), (th.ones_like(loss),), False, False, (), allow_unreachable=True, accumulate_grad=True
        )
