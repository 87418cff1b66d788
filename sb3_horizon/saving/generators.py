"""The state of the process's random generators."""

import random
from typing import Any

import numpy as np
import torch as th


def get_state(device: th.device) -> dict[str, Any]:
    state = {"python": random.getstate(), "numpy": np.random.get_state(), "cpu": th.get_rng_state().numpy()}
    if device.type != "cpu":
        state[device.type] = th.get_device_module(device).get_rng_state(device).numpy()
    return state


def set_state(state: dict[str, Any], device: th.device) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    th.set_rng_state(th.from_numpy(state["cpu"]))
    if device.type != "cpu" and device.type in state:
        th.get_device_module(device).set_rng_state(th.from_numpy(state[device.type]), device)
