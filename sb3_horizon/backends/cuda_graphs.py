"""Capturing a traced step as a CUDA graph, which launches all its kernels at once."""

from collections.abc import Callable, Sequence
from typing import Any

import torch as th

from sb3_horizon.backends.tracing import restoring

WARM_UP_RUNS = 3  # in which cuDNN and cuBLAS choose their kernels and take their memory


class Captured:
    """A graph reads and writes fixed addresses. So inputs are copied in, and each call overwrites the last outputs.

    :param state: all that the function changes in place, which capturing leaves as it was
    """

    def __init__(self, function: Callable[..., Any], inputs: Sequence[th.Tensor], state: Sequence[th.Tensor]) -> None:
        self.inputs = [tensor.clone() for tensor in inputs]
        self.function = function  # keeps alive all that the graph points to
        with restoring(state):
            self.replay, self.outputs = record(lambda: function(*self.inputs), inputs[0].device)

    def __call__(self, *inputs: th.Tensor) -> Any:
        th._foreach_copy_(self.inputs, inputs)
        self.replay()
        return self.outputs


def record(function: Callable[[], Any], device: th.device) -> tuple[Callable[[], None], Any]:
    """Give what repeats the function's kernels, and the outputs that they fill."""
    with th.cuda.device(device):
        graph, stream = th.cuda.CUDAGraph(), th.cuda.Stream()
        stream.wait_stream(th.cuda.current_stream())
        with th.cuda.stream(stream):
            for _ in range(WARM_UP_RUNS):
                function()
        th.cuda.current_stream().wait_stream(stream)
        with th.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = function()
    return graph.replay, outputs
