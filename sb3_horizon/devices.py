"""Moving arrays to a device."""

import numpy as np
import psutil
import torch as th

CPU = th.device("cpu")


def to_device(array: np.ndarray, device: th.device) -> th.Tensor:
    """The array as a tensor of its own type, so that images cross as bytes. On the CPU the two share memory.

    A CUDA device is not waited for. Its driver has taken the data by the time that this returns, which is not true of
    all devices.
    """
    tensor = th.from_numpy(array)
    return tensor if device == CPU else tensor.to(device, non_blocking=device.type == "cuda")


def runs_asynchronously(device: th.device) -> bool:
    """Whether Python goes on while the device works."""
    return device.type != "cpu"


def free_memory(device: th.device) -> int:
    """The bytes that could be taken on a CUDA device, or else on the host."""
    if device.type != "cuda":
        return psutil.virtual_memory().available
    th.cuda.empty_cache()
    return th.cuda.mem_get_info(device)[0]
