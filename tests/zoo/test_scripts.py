"""The zoo's real scripts, in subprocesses, from an installed wheel, in a folder that holds nothing of the project."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import optuna
import pytest
from moviepy import VideoFileClip
from stable_baselines3.common.monitor import load_results

from sb3_horizon import HDQN
from sb3_horizon.zoo.configs import ALGORITHMS
from sb3_horizon.zoo.search_spaces import SEARCH_SPACES

GAME = "sb3_horizon/2048-v0"
FILE = GAME.replace("/", "-")
ONE_OF_EACH_FAMILY = ["hdqn", "rnd_ppo"]  # a script takes seconds to start. Other files run all four in-process.


def quick(algo):
    settings = ["n_steps:64", "rnd_warm_up:0"] if algo == "rnd_ppo" else ["learning_starts:200", "train_freq:16"]
    return ["--algo", algo, "--env", GAME, "-params", "n_envs:2", "batch_size:64", *settings]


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
    assert output.splitlines()[0].endswith(" False")


def test_hdqn_trains_on_2048_by_episodes_and_the_command_reports_on_it(python, installed, tmp_path):
    game = ["--algo", "hdqn", "--env", "sb3_horizon/2048-v0"]
    python("-m", "rl_zoo3.train", *game, "-P", "-params", "n_episodes:12", "n_envs:8", "learning_starts:1000")
    run = tmp_path / "logs/hdqn/sb3_horizon-2048-v0_1"
    assert len(list(run.glob("*.monitor.csv"))) == 1  # the games were batched
    assert 12 <= len(load_results(run)) <= 14
    assert HDQN.load(run / "sb3_horizon-2048-v0.zip")._n_updates > 0
    assert "Wrote report.html" in python(installed.with_name("sb3-horizon"), "report", "logs")
    assert (next(installed.parents[1].glob("**/site-packages/sb3_horizon")) / "study_files/2048_optuna.yml").exists()


@pytest.mark.parametrize("algo", ONE_OF_EACH_FAMILY)
def test_a_run_is_trained_continued_enjoyed_filmed_and_plotted(python, tmp_path, algo):
    first, second = (tmp_path / f"logs/{algo}/{FILE}_{n}" for n in (1, 2))
    train = ["-m", "rl_zoo3.train", *quick(algo), "-n", "1024", "--eval-freq", "512", "--eval-episodes", "1"]
    python(*train, "--vec-env", "subproc", "--save-replay-buffer")
    python(*train, "--trained-agent", first / f"{FILE}.zip", "--save-replay-buffer")
    before, after = (ALGORITHMS[algo].load(run / f"{FILE}.zip") for run in (first, second))
    assert after._n_updates > before._n_updates > 0
    if algo != "rnd_ppo":
        after.load_replay_buffer(second / "replay_buffer.pkl")
        assert after.replay_buffer.size() == 2048

    run = ["--algo", algo, "--env", GAME, "-f", "logs"]
    assert "Episode Reward" in python("-m", "rl_zoo3.enjoy", *run, "--no-render", "-n", "800")
    if algo != "hdqn":  # filming plays as enjoy does, and the plots read only the zoo's own logs
        return
    python("-m", "rl_zoo3.record_video", *run, "-n", "4")  # which also draws to a window
    assert next(second.glob("videos/*.mp4")).stat().st_size > 1000

    plots = "from rl_zoo3.cli import main; main()"
    python("-c", plots, "plot_train", "-a", algo, "-e", FILE, "-f", "logs", "-w", "2")
    python("-c", plots, "all_plots", "-a", algo, "-e", FILE, "-f", "logs", "-o", "results", "--no-display")
    assert (tmp_path / "results.pkl").exists()


@pytest.mark.parametrize("algo", ONE_OF_EACH_FAMILY)
def test_a_study_is_stored_and_its_first_trial_is_trained_again(python, tmp_path, algo):
    stored = ["--storage", "sqlite:///study.db", "--study-name", "game"]
    train = ["-m", "rl_zoo3.train", "--algo", algo, "--env", GAME, "-n", "512", *stored]
    settings = ["-params", "n_envs:2"] + ([] if algo == "rnd_ppo" else ["learning_starts:400"])
    search = ["--n-trials", "4", "--n-jobs", "2", "--n-evaluations", "2", "--eval-episodes", "1"]
    python(*train, "-optimize", *search, *settings)
    trials = optuna.load_study(study_name="game", storage=f"sqlite:///{tmp_path}/study.db").trials
    assert [trial.value > 0 for trial in trials] == [True] * 4
    assert len(list(tmp_path.glob(f"logs/{algo}/report_*.csv"))) == 1

    python(*train, "--trial-id", "0")
    model = ALGORITHMS[algo].load(next(tmp_path.glob(f"logs/{algo}/*/{FILE}.zip")))
    assert model.n_envs == 2
    assert type(model.policy).__module__.startswith("sb3_horizon.games.game2048")
    assert model.gamma == SEARCH_SPACES[algo].convert(trials[0].params)["gamma"]


def test_mario_is_enjoyed_and_filmed_on_the_real_screen(python, tmp_path):
    mario = ["--algo", "rainbow", "--env", "sb3_horizon/MarioTiles-v0"]
    python("-m", "rl_zoo3.train", *mario, "-n", "16", "--vec-env", "subproc", "-params", "n_envs:2")
    python("-m", "rl_zoo3.enjoy", *mario, "-f", "logs", "-n", "4")
    python("-m", "rl_zoo3.record_video", *mario, "-f", "logs", "-n", "4", "--no-render")
    with VideoFileClip(next(tmp_path.glob("logs/rainbow/*/videos/*.mp4"))) as video:
        assert list(video.size) == [256, 240]
        assert video.get_frame(0)[100, 128] == pytest.approx([104, 136, 252], abs=20)  # the sky


def test_the_hook_can_be_turned_off(python):
    output = python("-m", "rl_zoo3.train", "--algo", "hdqn", fails=True, SB3_HORIZON_NO_ZOO_HOOK="1")
    assert "invalid choice: 'hdqn'" in output


def test_a_broken_plugin_leaves_the_zoos_own_algorithms_working(python, tmp_path):
    (tmp_path / "numba.py").write_text("raise RuntimeError('broken')")
    output = python("-m", "rl_zoo3.train", "--algo", "dqn", "-n", "10")
    assert "could not add its algorithms to RL Zoo: RuntimeError('broken')" in output
    assert (tmp_path / "logs/dqn/CartPole-v1_1/CartPole-v1.zip").exists()
