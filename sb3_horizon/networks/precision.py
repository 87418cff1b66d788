"""Large products in bfloat16, which some processors run twice as fast. Their inputs and results stay float32."""

import numpy as np
import torch as th
from gymnasium import spaces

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
