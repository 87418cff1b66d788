"""Multiplying matrices with NumPy's OpenBLAS.

A call to oneDNN costs as much as a product of some millions of multiplications. A call to NumPy costs next to nothing,
and unlike torch's default it uses AVX-512 on AMD processors.
"""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from threadpoolctl import ThreadpoolController

from sb3_horizon.backends.jit import jit

# The multiplications in a product up to which NumPy is the faster, by the kernels that OpenBLAS chose.
AVX512_KERNELS, AVX2_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids"), ("Haswell", "Zen")
REACHES = dict.fromkeys(AVX512_KERNELS, math.inf) | dict.fromkeys(AVX2_KERNELS, 3e6)
MAX_UNSHARED_MULTIPLICATIONS = 20e6  # times the threads that torch could have given a share to


@cache
def _openblas() -> Any:
    """The one in NumPy's wheel, or None. SciPy and OpenCV load their own."""
    libraries = ThreadpoolController().select(internal_api="openblas").lib_controllers
    return next((library for library in libraries if Path(library.filepath).parent.name == "numpy.libs"), None)


def beats_torch(n_multiplications: int) -> bool:
    """Whether NumPy, on one thread, is the faster at such a product. Where that is unmeasured, it is not."""
    library = _openblas()
    reach = 0 if library is None else REACHES.get(library.architecture, 0)
    return n_multiplications < reach and n_multiplications * (th.get_num_threads() - 1) < MAX_UNSHARED_MULTIPLICATIONS


def apply_layer(columns: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> th.Tensor:
    """A linear layer, from (features, rows) to (rows, outputs). With the weight first, OpenBLAS need not turn it."""
    return th.from_numpy(_turn_and_add_bias(weight.dot(columns), bias))


@jit()
def _turn_and_add_bias(outputs: np.ndarray, biases: np.ndarray) -> np.ndarray:
    rows = np.empty(outputs.shape[::-1], outputs.dtype)
    for j in range(len(rows)):
        for i in range(len(biases)):
            rows[j, i] = outputs[i, j] + biases[i]
    return rows


class OneBlasThread:
    """For a ``with`` block. OpenBLAS has threads of its own, which would fight torch's and other runs' for cores."""

    def __enter__(self) -> None:
        self.library = _openblas()
        self.n_threads = 1 if self.library is None else self.library.get_num_threads()
        if self.n_threads > 1:
            self.library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        if self.n_threads > 1:
            self.library.set_num_threads(self.n_threads)
