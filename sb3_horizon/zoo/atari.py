"""The emulator's arguments under an Atari config."""

from typing import Any

from sb3_horizon.zoo.configs import as_list

SKIP_ARGUMENTS = {"AtariWrapper": "frame_skip", "AtariPreprocessing": "frame_skip", "MaxAndSkipEnv": "skip"}
USUAL_SKIP = 4


def emulator_arguments(config: dict[str, Any]) -> dict[str, Any]:
    """The config's ``env_kwargs``. Where a wrapper skips frames, the emulator does not, whichever id is used."""
    skips = any(_frames_a_step(entry) > 1 for entry in as_list(config.get("env_wrapper")))
    return ({"frameskip": 1} if skips else {}) | (config.get("env_kwargs") or {})


def _frames_a_step(entry: Any) -> int:
    wrapper, options = next(iter(entry.items())) if isinstance(entry, dict) else (entry, {})
    argument = SKIP_ARGUMENTS.get(str(getattr(wrapper, "__name__", wrapper)).rpartition(".")[2])
    return options.get(argument, USUAL_SKIP) if argument else 1
