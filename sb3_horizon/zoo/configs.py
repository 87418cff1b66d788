"""Finding the configs that ship with the package, and reading numbers in any config as they were meant."""

import re
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_horizon.q_learning.algorithms import C51, HDQN, Rainbow
from sb3_horizon.rnd.ppo import RNDPPO

ALGORITHMS: dict[str, type[BaseAlgorithm]] = {"c51": C51, "rainbow": Rainbow, "hdqn": HDQN, "rnd_ppo": RNDPPO}
PACKAGE = Path(__file__).parents[1]
# A wheel holds the config folders inside the package, and a checkout holds them beside it.
ROOT = PACKAGE if (PACKAGE / "hyperparams").is_dir() else PACKAGE.parent
WITH_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


def default_config(algo: str) -> Path:
    return ROOT / "hyperparams" / f"{algo}.yml"


def find_config(name: str, folder: str = "zoo_configs") -> str:
    """Let ``FOLDER/NAME.yml`` mean the shipped file, wherever there is no other file of that name."""
    path = Path(name)
    if path.parent != Path(folder) or path.exists():
        return name
    if not (ROOT / path).exists():
        shipped = ", ".join(sorted(file.name for file in (ROOT / folder).glob("*.yml")))
        raise FileNotFoundError(f"There is no {name} in this folder or in sb3-horizon, which ships {shipped}")
    return str(ROOT / path)


def read_numbers(value: Any) -> Any:
    """Turn ``1e5`` and ``1e-4``, which YAML leaves as text, into numbers, at any depth."""
    if isinstance(value, dict):
        return type(value)((key, read_numbers(item)) for key, item in value.items())
    if isinstance(value, list):
        return [read_numbers(item) for item in value]
    if isinstance(value, str) and WITH_EXPONENT.fullmatch(value):
        return int(float(value)) if float(value).is_integer() else float(value)
    return value


def as_list(entry: Any) -> list[Any]:
    """A config's ``callback`` or ``env_wrapper``, which may be one or several."""
    return entry if isinstance(entry, list) else [entry] if entry else []
