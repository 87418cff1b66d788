"""A linear layer over one-hot codes, as a sum of rows of a table."""

from typing import Any

import numpy as np
import torch as th
from torch.nn import functional as F

from sb3_horizon.backends.jit import jit
from sb3_horizon.backends.products import suits_kernels
from sb3_horizon.backends.tracing import is_tracing


def sum_rows(table: th.Tensor, indices: th.Tensor) -> th.Tensor:
    """``table[indices].sum(dim=1)``: (entries, width) and (batch, k) give (batch, width)."""
    if suits_kernels(table):
        return SumRows.apply(table, indices)
    if is_tracing() or th.compiler.is_compiling():  # ONNX has no such sum, and a GPU's compiler makes its own
        return F.embedding(indices, table).sum(dim=1)
    return _gather_rows(table, indices)


class SumRows(th.autograd.Function):
    """On the CPU, torch's own gradient takes 40 times as long as the sum, and Inductor's own sum is slow too."""

    @staticmethod
    def forward(ctx: Any, table: th.Tensor, indices: th.Tensor) -> th.Tensor:
        ctx.indices, ctx.n_entries = indices, len(table)
        return th.ops.sb3_horizon.gather_rows(table.detach(), indices.contiguous())

    @staticmethod
    @th.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor, None]:
        return th.ops.sb3_horizon.scatter_rows(gradient.contiguous(), ctx.indices, ctx.n_entries), None


def _gather_rows(table: th.Tensor, indices: th.Tensor) -> th.Tensor:
    return F.embedding_bag(indices, table, mode="sum")


def _scatter_rows(addends: th.Tensor, indices: th.Tensor, n_entries: int) -> th.Tensor:
    table = addends.new_zeros(n_entries, addends.shape[1])
    _add_to_rows(table.numpy(), indices.numpy(), addends.numpy())
    return table


# Operators, which a compiled step calls as they are.
th.library.define("sb3_horizon::gather_rows", "(Tensor table, Tensor indices) -> Tensor")
th.library.impl("sb3_horizon::gather_rows", "cpu", _gather_rows)
th.library.impl("sb3_horizon::gather_rows", "meta", lambda table, rows: table.new_empty(len(rows), table.shape[1]))
th.library.define("sb3_horizon::scatter_rows", "(Tensor addends, Tensor indices, int n_entries) -> Tensor")
th.library.impl("sb3_horizon::scatter_rows", "cpu", _scatter_rows)
th.library.impl("sb3_horizon::scatter_rows", "meta", lambda addends, _, n: addends.new_empty(n, addends.shape[1]))


@jit()
def _add_to_rows(table: np.ndarray, indices: np.ndarray, addends: np.ndarray) -> None:
    for i, addend in enumerate(addends):
        for index in indices[i]:
            row = table[index]
            for j in range(len(row)):
                row[j] += addend[j]
