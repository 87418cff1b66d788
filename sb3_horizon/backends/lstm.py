"""oneDNN's LSTM within a traced step.

torch's operator keeps what the backward pass needs only while autograd is on, and a trace is repeated with it off.
"""

from typing import Any

import torch as th

LAYER = th.ops.aten.mkldnn_rnn_layer.default


def keep_workspace(*arguments: Any) -> Any:
    """A decomposition of that operator, whose last argument says whether a backward pass follows."""
    return th.ops.sb3_horizon.trained_lstm(*arguments) if arguments[-1] else NotImplemented


def _layer(*arguments: Any) -> tuple[th.Tensor, ...]:
    with th.enable_grad():
        return LAYER(*(each.detach() if isinstance(each, th.Tensor) else each for each in arguments))


def _shapes(inputs: th.Tensor, *arguments: Any) -> tuple[th.Tensor, ...]:
    hidden, cell = arguments[4:6]
    outputs = inputs.new_empty(*inputs.shape[:2], hidden.shape[-1])
    return outputs, hidden.new_empty(hidden.shape), cell.new_empty(cell.shape), inputs.new_empty(2, dtype=th.uint8)


th.library.define("sb3_horizon::trained_lstm", str(LAYER._schema).removeprefix("aten::mkldnn_rnn_layer"))
th.library.impl("sb3_horizon::trained_lstm", "cpu", _layer)
th.library.impl("sb3_horizon::trained_lstm", "meta", _shapes)
