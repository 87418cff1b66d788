"""What older files name that has since moved or gone. A model's implied arguments are in ``_implied_arguments``."""

from typing import Any

GONE = f"{__name__}:Gone"
# Format 1's q_net.save pickled its extractor with all the layers in it. A new class has to take the old one's state.
MOVED = {
    "sb3_horizon.networks.precision:Rounding": GONE,
    "sb3_horizon.networks.shortcuts:Flattener": "stable_baselines3.common.torch_layers:FlattenExtractor",
    "sb3_horizon.networks.shortcuts:InPlaceReLU": "torch.nn:ReLU",
    "sb3_horizon.networks.shortcuts:Layers": "torch.nn:Sequential",
}
ADDED_LAYERS = {"CountEveryEpisode"}  # wrappers with no state, which the environments of a format 1 run lacked


class Gone:
    """Stands for an object that nothing needs any more. A saved policy is built without such an argument."""

    def __init__(self, *_: Any) -> None:
        pass


def migrate_name(module: str, name: str) -> tuple[str, str]:
    module, _, name = MOVED.get(f"{module}:{name}", f"{module}:{name}").partition(":")
    return module, name


def run_from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """The actor has taken over two attributes, and noise is no longer drawn ahead."""
    moved = {"_last_states": "_actor.states", "_holds": "_actor.holds"}
    run.pop("noise", None)
    return run | {"episodes": {moved.get(name, name): value for name, value in run["episodes"].items()}}


RUN_MIGRATIONS = [run_from_format_1]  # each takes a checkpoint's run to the next format


def migrate_run(run: dict[str, Any], number: int) -> dict[str, Any]:
    for migrate in RUN_MIGRATIONS[number - 1 :]:
        run = migrate(run)
    return run
