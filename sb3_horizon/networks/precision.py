"""Large products in bfloat16, which some processors run twice as fast. Their inputs and results stay float32."""

import numpy as np
import torch as th
from gymnasium import spaces

from sb3_horizon.backends.jit import jit

PRECISIONS = ("auto", "float32", "bfloat16")
LARGEST_EXACT_INTEGER = 256


def uses_bfloat16(precision: str, device: th.device, head_survives_rounding: bool) -> bool:
    """``"auto"`` picks it only where it was measured to gain time and to lose nothing. See docs/benchmarks.md."""
    if precision == "auto":
        is_faster = device.type == "cpu" and th.backends.mkldnn.is_available() and th.cpu._is_avx512_bf16_supported()
        return is_faster and head_survives_rounding
    return precision == "bfloat16"


def survives_rounding(space: spaces.Space) -> bool:
    """Whether distinct observations stay distinct in bfloat16, as bytes and one-hot codes do."""
    if isinstance(space, spaces.Dict):
        return all(map(survives_rounding, space.values()))
    if not isinstance(space, spaces.Box):
        return True
    is_small = space.low.min() >= -LARGEST_EXACT_INTEGER and space.high.max() <= LARGEST_EXACT_INTEGER
    return is_small and not np.issubdtype(space.dtype, np.floating)


def bits_of(tensor: th.Tensor) -> np.ndarray:
    """A view of a CPU tensor in float32 or bfloat16, for kernels that take either. NumPy has no bfloat16."""
    return tensor.view(th.uint16 if tensor.dtype is th.bfloat16 else th.uint32).numpy()


@jit()
def pack(number: float, like: np.ndarray) -> int:
    """A number as an entry of such a view."""
    bits = np.float32(number).view(np.uint32)
    dropped = _dropped_bits(like)
    return np.uint32(bits + (1 << dropped) // 2) >> dropped  # to the nearest


@jit()
def unpack(entry: int, like: np.ndarray) -> np.float32:
    return np.uint32(entry << _dropped_bits(like)).view(np.float32)


@jit()
def _dropped_bits(like: np.ndarray) -> int:
    """A bfloat16 is the upper half of a float32. Asked in this way, the compiler knows the answer."""
    return 16 if isinstance(like.dtype.type(0), np.uint16) else 0


class Rounding:
    """A policy's switch for bfloat16.

    It is on only inside a ``with`` block, and only if ``enabled``. The learner opens those, so ``predict`` is exact.
    """

    def __init__(self) -> None:
        self.enabled = self.on = False

    def __enter__(self) -> None:
        self.on = self.enabled

    def __exit__(self, *_: object) -> None:
        self.on = False
