"""A linear layer over one-hot codes, as a sum of rows of a table."""

from typing import Any

import numpy as np
import torch as th
from torch.nn import functional as F

from sb3_horizon.backends.jit import jit


def sum_rows(table: th.Tensor, indices: th.Tensor) -> th.Tensor:
    """``table[indices].sum(dim=1)``: (entries, width) and (batch, k) give (batch, width)."""
    if th.compiler.is_compiling():  # ONNX has no such sum, and the compiler makes its own
        return F.embedding(indices, table).sum(dim=1)
    if table.requires_grad and th.is_grad_enabled() and table.is_cpu:
        return SumRows.apply(table, indices)
    return F.embedding_bag(indices, table, mode="sum")


class SumRows(th.autograd.Function):
    """On the CPU, torch's own gradient sorts the indices, and takes 40 times as long as the sum."""

    @staticmethod
    def forward(ctx: Any, table: th.Tensor, indices: th.Tensor) -> th.Tensor:
        ctx.indices, ctx.table_shape = indices.numpy(), table.shape
        return F.embedding_bag(indices, table.detach(), mode="sum")

    @staticmethod
    @th.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor, None]:
        for_table = gradient.new_zeros(ctx.table_shape)
        _add_to_rows(for_table.numpy(), ctx.indices, gradient.contiguous().numpy())
        return for_table, None


@jit()
def _add_to_rows(table: np.ndarray, indices: np.ndarray, addends: np.ndarray) -> None:
    for i, addend in enumerate(addends):
        for index in indices[i]:
            row = table[index]
            for j in range(len(row)):
                row[j] += addend[j]
