"""The zoo's real scripts, in subprocesses, from an installed wheel, in a folder that holds nothing of the project."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from stable_baselines3.common.monitor import load_results

from sb3_horizon import HDQN


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The Python of a new environment that has a fresh wheel, and borrows this one's other packages."""
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths(vars={"base": folder, "platbase": folder})
    python = Path(paths["scripts"]) / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True)
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return python


@pytest.fixture
def python(installed, tmp_path):
    def run(*arguments, fails=False, **variables):
        command = [installed, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_the_package_comes_from_the_wheel_and_leaves_the_zoo_unimported(python, installed):
    output = python("-c", "import sys, sb3_horizon; print(sb3_horizon.__file__, 'rl_zoo3' in sys.modules)")
    assert output.startswith(str(installed.parents[1]))
    assert output.split()[-1] == "False"


def test_hdqn_trains_on_2048_by_episodes_and_then_plays(python, tmp_path):
    game = ["--algo", "hdqn", "--env", "sb3_horizon/2048-v0"]
    python("-m", "rl_zoo3.train", *game, "-P", "-params", "n_episodes:12", "n_envs:8", "learning_starts:1000")
    run = tmp_path / "logs/hdqn/sb3_horizon-2048-v0_1"
    assert len(list(run.glob("*.monitor.csv"))) == 1  # the games were batched
    assert 12 <= len(load_results(run)) <= 14
    assert HDQN.load(run / "sb3_horizon-2048-v0.zip")._n_updates > 0
    assert "Episode Reward" in python("-m", "rl_zoo3.enjoy", *game, "-f", "logs", "--no-render", "-n", "600")


def test_the_hook_can_be_turned_off(python):
    output = python("-m", "rl_zoo3.train", "--algo", "hdqn", fails=True, SB3_HORIZON_NO_ZOO_HOOK="1")
    assert "invalid choice: 'hdqn'" in output


def test_a_broken_plugin_leaves_the_zoos_own_algorithms_working(python, tmp_path):
    (tmp_path / "numba.py").write_text("raise RuntimeError('broken')")
    output = python("-m", "rl_zoo3.train", "--algo", "dqn", "-n", "10")
    assert "could not add its algorithms to RL Zoo: RuntimeError('broken')" in output
    assert (tmp_path / "logs/dqn/CartPole-v1_1/CartPole-v1.zip").exists()
