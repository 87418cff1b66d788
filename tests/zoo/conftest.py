import sys

import pytest
from rl_zoo3.train import train
from rl_zoo3.utils import ALGOS

from sb3_horizon.zoo import register


@pytest.fixture
def zoo(tmp_path, monkeypatch):
    """The zoo's training entry point, in this process to save the imports. It gives the model and its folder."""

    def run(algo, env, *arguments, load=True):
        monkeypatch.setattr(sys, "argv", ["train", "--algo", algo, "--env", env, "--seed", "0", *arguments])
        train()
        if not load:
            return None
        folder = max((tmp_path / "logs" / algo).iterdir())
        return ALGOS[algo].load(folder / f"{env.replace('/', '-')}.zip"), folder

    monkeypatch.chdir(tmp_path)
    register()
    return run
