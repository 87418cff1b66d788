"""One step, three ways to run it: eagerly, compiled whole, or as a CUDA graph."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch as th
from torch.utils._pytree import tree_map_only

from sb3_horizon.backends.compiler import DECOMPOSITIONS, compile_graph
from sb3_horizon.backends.cuda_graphs import Captured
from sb3_horizon.backends.modules import Snapshot
from sb3_horizon.backends.tracing import Untraceable, trace

MOST_TRACES = 12  # past these, something keeps changing, and tracing again would cost more than it gains
_tracing = threading.Lock()  # torch's tracer patches its classes for the whole process


class Backend:
    """Runs steps: functions of tensors, which give a tuple of them, and read nothing back to Python.

    A step is traced once for each shape of its inputs. One that cannot be, or whose modules are hooked, runs eagerly.

    :param compiles: whether traces are compiled
    :param captures: whether they are then captured as CUDA graphs
    :param traces_users_code: whether to trace the user's own classes, whose Python then runs only once
    """

    def __init__(self, compiles: bool = False, captures: bool = False, traces_users_code: bool = True) -> None:
        self.options = self.compiles, self.captures, self.traces_users_code = compiles, captures, traces_users_code
        self.is_eager, self.n_traces = True, 0
        self._may_trace = compiles or captures
        self._snapshot: Snapshot | None = None
        self._traces: dict[Any, Callable[..., Any]] = {}

    def review(self, parts: Sequence[Any]) -> None:
        """Call this whenever the modules, optimisers and other callables that steps use may have changed."""
        if not self._may_trace:
            return
        if self._snapshot is None or not self._snapshot.holds(parts):
            self._snapshot, self._traces = Snapshot(parts), {}
        snapshot = self._snapshot
        self.is_eager = snapshot.needs_python() or bool(snapshot.users_code and not self.traces_users_code)

    def run(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """:param arguments: tensors, None, and tuples and dicts of those"""
        if self.is_eager:
            return step(*arguments)
        inputs = _tensors(arguments, [])
        key = step, *[(tensor.shape, tensor.dtype) for tensor in inputs]
        if (traced := self._traces.get(key)) is None:
            try:
                with _tracing, _quiet():
                    traced = self._traces[key] = self._trace(step, arguments, inputs)
            except Exception as error:  # if the step itself is at fault, it raises again, and plainly
                self.is_eager, self._may_trace, self._traces = True, False, {}
                outputs = step(*arguments)
                reason = str(error).strip().partition("\n")[0]
                warnings.warn(f"Training goes on eagerly, as its step cannot be compiled: {reason}", stacklevel=2)
                return outputs
        with th.no_grad():
            return traced(*inputs)

    def _trace(self, step: Callable[..., Any], arguments: Any, inputs: list[th.Tensor]) -> Callable[..., Any]:
        are_given: list[bool] = []

        def flat_step(*tensors: th.Tensor) -> Any:
            in_order = iter(tensors)
            outputs = step(*tree_map_only(th.Tensor, lambda _: next(in_order), arguments))
            are_given[:] = [output is not None for output in outputs]
            return [output for output in outputs if output is not None]

        def run(*tensors: th.Tensor) -> Any:
            in_order = iter(traced(*tensors))
            return [next(in_order) if is_given else None for is_given in are_given]

        snapshot, self.n_traces = self._snapshot, self.n_traces + 1
        assert snapshot is not None
        if self.n_traces > MOST_TRACES:
            raise Untraceable("its modules or its arguments keep changing")
        run_once = partial(trace, flat_step, inputs, snapshot.state, DECOMPOSITIONS if self.compiles else {})
        graph, reached = run_once()
        if snapshot.users_code and (run_once()[0].code != graph.code or not snapshot.holds(snapshot.parts)):
            raise Untraceable("its Python has a state of its own")
        with th.no_grad():
            traced: Callable[..., Any] = partial(
                compile_graph(graph, [*reached, *inputs]) if self.compiles else graph, *reached
            )
            traced = Captured(traced, inputs, snapshot.state) if self.captures else traced
        return run


@contextmanager
def _quiet() -> Iterator[None]:
    """The compiler's remarks, such as that there is no CUDA, are nothing that a user could act on."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def _tensors(tree: Any, found: list[th.Tensor]) -> list[th.Tensor]:
    """As torch's ``tree_leaves``, in a fifth of the time."""
    for node in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(node, th.Tensor):
            found.append(node.contiguous())
        elif node is not None:
            _tensors(node, found)
    return found
