"""Finding the configs that ship with the package."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel holds the config folders inside the package, and a checkout holds them beside it.
ROOT = PACKAGE if (PACKAGE / "hyperparams").is_dir() else PACKAGE.parent


def default_config(algo: str) -> Path:
    return ROOT / "hyperparams" / f"{algo}.yml"


def find_config(name: str) -> str:
    """Let ``zoo_configs/NAME.yml`` mean the shipped file, in any folder that has no file of that name."""
    path = Path(name)
    if path.parent != Path("zoo_configs") or path.exists():
        return name
    if not (ROOT / path).exists():
        shipped = ", ".join(sorted(file.name for file in (ROOT / "zoo_configs").glob("*.yml")))
        raise FileNotFoundError(f"There is no {name} in this folder or in sb3-horizon, which ships {shipped}")
    return str(ROOT / path)
