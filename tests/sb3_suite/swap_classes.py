"""A pytest plugin that runs Stable-Baselines3's tests with one of our classes in the place of DQN or PPO."""

import inspect
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import stable_baselines3
import yaml

import sb3_horizon

REPLACES = {"C51": "DQN", "Rainbow": "DQN", "HDQN": "DQN", "RNDPPO": "PPO"}
EXCLUSIONS = yaml.safe_load(Path(__file__).with_name("exclusions.yml").read_text())


def pytest_addoption(parser):
    parser.addoption("--swap-in", choices=REPLACES, required=True)


def pytest_configure(config):
    ours = config.getoption("--swap-in")
    theirs = REPLACES[ours]
    for module in (stable_baselines3, getattr(stable_baselines3, theirs.lower())):
        setattr(module, theirs, getattr(sb3_horizon, ours))
    config.addinivalue_line("markers", "expensive: SB3's slow tests")


def pytest_collection_modifyitems(config, items):
    """Keep the tests that use the class, and skip the excluded ones with their reasons."""
    ours = config.getoption("--swap-in")
    items[:] = [item for item in items if uses(item, getattr(sb3_horizon, ours), REPLACES[ours])]
    for item in items:
        name = item.nodeid.removeprefix("tests/")
        for entry in EXCLUSIONS:
            if ours in entry["classes"] and any(fnmatchcase(name, f"{pattern}*") for pattern in entry["tests"]):
                item.add_marker(pytest.mark.skip(reason=entry["reason"]))


def uses(item, swapped_in, name):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else []
    algorithms = [value for value in parameters if isinstance(value, type) and hasattr(value, "learn")]
    if algorithms:
        return swapped_in in algorithms
    return re.search(rf"\b{name}\b", inspect.getsource(item.function)) is not None
