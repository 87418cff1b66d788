"""Running a function's Python once, and keeping its tensor operations: backward pass and optimizer step included."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch as th
from torch.overrides import TorchFunctionMode

from sb3_horizon.backends import lstm

# These give Python a tensor's values. torch's tracer refuses the other ways by itself.
READS = {"numpy", "tolist", "__array__", "__dlpack__"}
_is_tracing = ContextVar("tracing", default=False)
is_tracing = _is_tracing.get


class Untraceable(RuntimeError):
    """Repeating the tensor operations alone would not do what the function does."""


def trace(
    function: Callable[..., Any],
    inputs: Sequence[th.Tensor],
    state: Sequence[th.Tensor],
    decompositions: dict[Any, Callable[..., Any]],
) -> tuple[th.fx.GraphModule, list[th.Tensor]]:
    """Give a graph, and the tensors that the function reached by itself. The graph takes those, and then the inputs.

    :param state: all that the function may change in place. Tracing leaves it, and the random generators, as they were.
    """
    from torch.fx.experimental.proxy_tensor import make_fx

    def checked(*tensors: th.Tensor) -> Any:
        with _checked():
            return function(*tensors)

    with restoring(state):
        module = make_fx(checked, {lstm.LAYER: lstm.keep_workspace} | decompositions)(*inputs)
    graph, reached, places = module.graph, list[th.Tensor](), dict[int, th.fx.Node]()
    first = next(iter(graph.nodes))
    for node in list(graph.nodes):
        if th.Tag.dynamic_output_shape in getattr(node.target, "tags", ()) and _depends_on_values(node):
            raise Untraceable(f"the shape that {node.target} gives depends on a tensor's values")
        if node.op == "get_attr":
            tensor = getattr(module, node.target)
            if id(tensor) not in places:
                with graph.inserting_before(first):
                    places[id(tensor)] = graph.placeholder(f"state_{len(reached)}")
                reached.append(tensor)
            node.replace_all_uses_with(places[id(tensor)])
            graph.erase_node(node)
    graph.set_codegen(th.fx.graph.CodeGen())
    return th.fx.GraphModule(th.nn.Module(), graph), reached


@contextmanager
def restoring(state: Sequence[th.Tensor]) -> Iterator[None]:
    """Undo a trial run. So a resumed run, which has to trace again, takes the very steps of an unbroken one."""
    copies = [tensor.detach().clone() for tensor in state]
    try:
        with th.random.fork_rng({tensor.device for tensor in state if tensor.is_cuda}):
            yield
    finally:
        for tensor, copy in zip(state, copies, strict=True):
            tensor.detach().copy_(copy)
            tensor.grad = None


def _depends_on_values(node: th.fx.Node) -> bool:
    if node.target is not th.ops.aten.index.Tensor:
        return True
    return any(index.meta["val"].dtype == th.bool for index in node.all_input_nodes[1:] if "val" in index.meta)


@contextmanager
def _checked() -> Iterator[None]:
    def generators() -> Any:
        return random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2:]

    before, token = generators(), _is_tracing.set(True)
    try:
        with _RefusingReads():
            yield
    finally:
        _is_tracing.reset(token)
    if generators() != before:
        raise Untraceable("it draws random numbers outside torch")


class _RefusingReads(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__ in READS:
            raise Untraceable(f"it calls {function.__name__} on a tensor")
        return (_one_hot if function is th.nn.functional.one_hot else function)(*args, **kwargs or {})


def _one_hot(indices: th.Tensor, num_classes: int) -> th.Tensor:
    """On the CPU, torch's own reads the indices to check their range."""
    return indices.new_zeros(*indices.shape, num_classes).scatter_(-1, indices.unsqueeze(-1), 1)
