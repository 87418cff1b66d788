"""What our policies and networks add to SB3's ``save`` and ``load``."""

from typing import Self

import torch as th
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.utils import get_device

from sb3_horizon.saving import pickles
from sb3_horizon.saving.files import replacing
from sb3_horizon.saving.migrations import Gone


class SavableNetwork(BaseModel):
    """Saves whole or not at all, and opens older files. torch pickles by name, so these hold no bytecode."""

    def save(self, path: str) -> None:
        with replacing(path, suffix="") as file:
            super().save(file)

    @classmethod
    def load(cls, path: str, device: th.device | str = "auto") -> Self:
        device = get_device(device)
        saved = th.load(path, device, pickle_module=pickles, weights_only=False)
        network = cls(**{name: value for name, value in saved["data"].items() if not isinstance(value, Gone)})
        network.load_state_dict(saved["state_dict"])
        return network.to(device)
