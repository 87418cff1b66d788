"""What older files name that has since moved or gone. A model's implied arguments are in ``_implied_arguments``."""

from typing import Any

GONE = f"{__name__}:Gone"
# Format 1's q_net.save pickled its extractor with all the layers in it. A new class has to take the old one's state.
MOVED = {
    "sb3_horizon.networks.shortcuts:Flattener": "stable_baselines3.common.torch_layers:FlattenExtractor",
    "sb3_horizon.networks.shortcuts:InPlaceReLU": "torch.nn:ReLU",
    "sb3_horizon.networks.shortcuts:Layers": "torch.nn:Sequential",
}


class Gone:
    """Stands for an object that nothing needs any more. A saved policy is built without such an argument."""

    def __init__(self, *_: Any) -> None:
        pass


def migrate_name(module: str, name: str) -> tuple[str, str]:
    module, _, name = MOVED.get(f"{module}:{name}", f"{module}:{name}").partition(":")
    return module, name
