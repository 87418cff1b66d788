"""A run's settings: the folder in which the zoo keeps its arguments and its config.

They hold Python objects, so they need as much trust as the model beside them.
"""

import contextlib
import importlib
import io
import re
from argparse import Namespace
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import yaml

SOURCE = "config.py"  # our copy of a Python config. YAML keeps only the names of the classes that it defines.
ENDED = "ended"  # an empty file, once training has ended with no interruption


def read_arguments(settings: Path) -> dict[str, Any]:
    """The options of the training command. One that held a lambda is None."""
    arguments = _read(settings / "args.yml", lambda _: None)
    if not {"algo", "env", "seed"} <= arguments.keys():
        raise ValueError(f"{settings / 'args.yml'} is cut short, or is not as the zoo wrote it.")
    return arguments


def read_config(settings: Path) -> dict[str, Any]:
    """The config that it trained with. What YAML cannot bring back comes from running a Python config again."""
    run_source = cache(lambda: _run_source(settings))
    return _read(settings / "config.yml", lambda key: run_source()[key])


def describe_config(settings: Path) -> str:
    """Text that is the same for all seeds of one config. It runs none of the config's code."""
    text = "".join(f"{key}: {yaml.serialize(node)}" for key, node in sorted(_entries(settings / "config.yml").items()))
    if "torch._utils" in text:  # the weights of a module in the config differ by seed
        text = re.sub(r"!!binary \|(\n +[\w+/=]+$)+", "", text, flags=re.MULTILINE)
    defines_code = re.search(r"!!python/\S+:builtins\.", text) and (settings / SOURCE).exists()
    return text + (settings / SOURCE).read_text() if defines_code else text


def import_packages(settings: Path) -> None:
    """Those that registered its environment."""
    for package in read_arguments(settings).get("gym_packages") or ():
        importlib.import_module(package)


def _read(path: Path, recover: Callable[[str], Any]) -> dict[str, Any]:
    values = {}
    for key, node in _entries(path).items():
        try:
            values[key] = yaml.UnsafeLoader("").construct_document(node)
        except Exception:  # rebuilding a user's object can fail in any way
            values[key] = recover(key)
    return values


def _entries(path: Path) -> dict[str, yaml.Node]:
    try:
        root: Any = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        # The zoo writes an OrderedDict, which YAML stores as a call with a list of pairs.
        pairs = root.value if isinstance(root, yaml.MappingNode) else [pair.value for pair in root.value[0].value]
        return {key.value: node for key, node in pairs}
    except (yaml.YAMLError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not as the zoo wrote it.") from error


def _run_source(settings: Path) -> dict[str, Any]:
    from rl_zoo3.exp_manager import ExperimentManager

    arguments = read_arguments(settings)
    source = str(settings / SOURCE) if (settings / SOURCE).exists() else arguments["conf_file"] or ".yml"
    if source.endswith((".yml", ".yaml")):
        raise ValueError(
            f"{settings / 'config.yml'} names a class or a function that cannot be imported. "
            "Add its folder to PYTHONPATH, or if it was a lambda in -params, move it to a Python config."
        )
    if source.endswith(".py") and not Path(source).exists():
        raise FileNotFoundError(f"This run needs the classes of its config, {source}. Copy it to {settings / SOURCE}")
    with contextlib.redirect_stdout(io.StringIO()):
        manager = ExperimentManager(Namespace(), arguments["algo"], arguments["env"], "", config=source)
        return manager.read_hyperparameters()[0]
