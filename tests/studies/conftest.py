import shutil
import sys

import pytest
from rl_zoo3.train import train

from sb3_horizon.command import main
from sb3_horizon.zoo import register

Q = ["learning_starts:100", "batch_size:32", "n_envs:4", "train_freq:8", "buffer_size:2000"]
GAME, MARIO = "sb3_horizon/2048-v0", "sb3_horizon/MarioTiles-v0"
RUNS = {
    "2048": ["hdqn", GAME, "-n", "1500", "-params", *Q, "policy_kwargs:dict(lstm_hidden_size=8)"],
    "gymnasium-2048": ["dqn", "gymnasium_2048/TwentyFortyEight-v0", "-n", "200", "--conf-file", "plain.yml"],
    "mario": ["rainbow", MARIO, "-n", "40", "--env-kwargs", "patience:5", "-params", *Q, "n_envs:1"],
    "cartpole": ["rainbow", "CartPole-v1", "-n", "400", "-params", *Q, "normalize:True", "frame_stack:2"],
    "pendulum": ["rainbow", "Pendulum-v1", "-n", "200", "-params", *Q],
    "connect four": ["rainbow", "ConnectFour-v0", "-n", "200", "--gym-packages", "tests.studies.games", "-params", *Q],
    "qrdqn": ["qrdqn", "CartPole-v1", "-n", "100", "-params", "policy_kwargs:dict(n_quantiles=5)"],
    "ppo": ["ppo", "CartPole-v1", "-n", "64", "--eval-freq", "64"],
    "ppo_lstm": ["ppo_lstm", "CartPoleNoVel-v1", "-n", "64", "-params", "n_epochs:1"],
    "sac": ["sac", "Pendulum-v1", "-n", "20"],
}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives the folder of a short, real zoo run, which is made the first time that it is asked for."""
    root = tmp_path_factory.mktemp("runs")
    (root / "plain.yml").write_text("default: {policy: MlpPolicy, n_timesteps: 1, buffer_size: 500}")

    def folder(name):
        if not (root / name).exists():
            algo, env, *rest = RUNS[name]
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(root)
                patch.setattr(sys, "argv", ["", "--algo", algo, "--env", env, "--seed", "0", "-f", name, *rest])
                register()
                train()
        return next((root / name).glob("*/*_1"))

    return folder


@pytest.fixture
def run(trained, tmp_path, monkeypatch):
    """A copy of one, in the working folder."""
    monkeypatch.chdir(tmp_path)

    def copy(name, to=None):
        source = trained(name)
        return shutil.copytree(source, tmp_path / "my logs" / source.parent.name / (to or source.name))

    return copy


@pytest.fixture
def refusal():
    """The message that the command ends with, which has to be one line."""

    def message(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        assert len(stop.value.code.splitlines()) == 1
        return stop.value.code

    return message
