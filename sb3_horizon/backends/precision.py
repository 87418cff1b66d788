"""Mixed precision: large products in bfloat16, which some processors run twice as fast. All else stays float32."""

from contextvars import ContextVar

import numpy as np
import torch as th
from gymnasium import spaces

PRECISIONS = ("auto", "float32", "bfloat16")
LARGEST_EXACT_INTEGER = 256
_is_on = ContextVar("mixed_precision", default=False)
is_mixed_precision = _is_on.get


class MixedPrecision:
    """For a ``with`` block. Only the learner opens one, so ``predict`` is exact."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled

    def __enter__(self) -> None:
        self._token = _is_on.set(self.enabled)

    def __exit__(self, *_: object) -> None:
        _is_on.reset(self._token)


def gains_from_bfloat16(device: th.device, cuda_graphs: bool) -> bool:
    """A GPU that waits for Python to launch each kernel would only have more of them to wait for."""
    if device.type == "cuda":
        return cuda_graphs and th.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and th.backends.mkldnn.is_available() and th.cpu._is_avx512_bf16_supported()


def is_exact_in_bfloat16(space: spaces.Space) -> bool:
    """Whether distinct observations stay distinct, as bytes and one-hot codes do."""
    if isinstance(space, spaces.Dict):
        return all(map(is_exact_in_bfloat16, space.values()))
    if not isinstance(space, spaces.Box):
        return True
    is_small = space.low.min() >= -LARGEST_EXACT_INTEGER and space.high.max() <= LARGEST_EXACT_INTEGER
    return is_small and not np.issubdtype(space.dtype, np.floating)
