"""Compiling a traced step whole, with Inductor."""

import os
import shutil
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch as th

from sb3_horizon.backends.optimizer import adam_formula
from sb3_horizon.backends.products import HAS_ONEDNN

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    th.ops.aten._fused_adam_.tensor_lr: partial(adam_formula, False),
    th.ops.aten._fused_adamw_.tensor_lr: partial(adam_formula, True),
    th.ops.aten._foreach_norm.Scalar: lambda tensors, *_: [th.linalg.vector_norm(tensor) for tensor in tensors],
}
OPTIONS = {
    "fallback_random": True,  # torch's own generator, which checkpoints hold, and which is the faster on a CPU
    "compile_threads": 1,  # no pool of processes
    "size_asserts": False,
    "pattern_matcher": False,  # its rewrites of oneDNN's products are for frozen weights
    "cpp.enable_floating_point_contract_flag": "fast",
}


def has_compiler() -> bool:
    """Whether there is a C++ compiler, with Python's headers."""
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", "cl"]
    return any(map(shutil.which, names)) and Path(sysconfig.get_path("include"), "Python.h").exists()


def compile_graph(graph: th.fx.GraphModule, inputs: Sequence[th.Tensor]) -> Callable[..., Any]:
    from torch import _inductor

    from sb3_horizon.backends.passes import Rewrites

    for node in graph.graph.nodes:
        node.meta.clear()  # the tracer's notes lack the inputs that were added since, and Inductor would go by them
    # On a CPU, calling each kernel from Python would cost as much as running it.
    options = OPTIONS | {"cpp_wrapper": inputs[0].is_cpu, "post_grad_custom_pre_pass": Rewrites()}
    with _trainable_onednn_weights():
        return _inductor.compile(graph, [tensor.detach() for tensor in inputs], options)


@contextmanager
def _trainable_onednn_weights() -> Iterator[None]:
    """Inductor calls oneDNN's linear layer only with a constant weight, which it wants for tuning alone."""
    from torch._inductor import ir, lowering, mkldnn_ir

    def call(*arguments: Any) -> Any:
        return ir.TensorBox.create(mkldnn_ir.LinearUnary.create(*arguments))

    with patch.dict(lowering.lowerings, {th.ops.mkldnn._linear_pointwise.default: call} if HAS_ONEDNN else {}):
        yield
