import multiprocessing
import os
import platform
import resource
import shutil
import signal
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from sb3_horizon import HDQN, RNDPPO, Checkpoints, Rainbow
from tests.envs import Anything
from tests.saving.runs import assert_same, cartpoles, make, stop_at

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
PARTIAL = ".checkpoint.zip.partial"
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def start(function, *arguments):
    """Forking saves each process the imports."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def saved_step(folder, name="checkpoint.zip"):
    return Rainbow.load(folder / name).num_timesteps


@on_posix
def test_twenty_kills_at_random_moments_change_nothing(tmp_path):
    n_steps, rng, kills_in_a_write = 2400, np.random.default_rng(0), 0
    unbroken = make(HDQN, cartpoles()).learn(n_steps)
    make(HDQN, cartpoles()).learn(n_steps, [Checkpoints(tmp_path, every_steps=24), ConvertCallback(stop_at(30))])
    reached = multiprocessing.Value("i", 0, lock=False)

    def train(last_step):
        def report(local_names, _):
            reached.value = local_names["self"].num_timesteps
            time.sleep(60 * (reached.value >= last_step))  # a slow killer still finds the run unfinished
            return True

        HDQN.resume(tmp_path, cartpoles(), report)

    for kill, step in enumerate(100 * np.arange(1, 21) + rng.integers(24, size=20)):
        (tmp_path / PARTIAL).unlink(missing_ok=True)
        process = start(train, step + 70)
        while reached.value < step or (kill % 2 and reached.value < step + 70 and not (tmp_path / PARTIAL).exists()):
            assert process.is_alive()
            time.sleep(0.0002)
        time.sleep(rng.uniform(0, 0.004))
        process.kill()
        process.join()
        kills_in_a_write += (tmp_path / PARTIAL).exists()
    assert kills_in_a_write >= 3
    assert_same(HDQN.resume(tmp_path, cartpoles()), unbroken)
    assert os.listdir(tmp_path) == ["checkpoint.zip"]  # noqa: PTH208


def signal_at(step, number, send=os.kill):
    def callback(local_names, _):
        if local_names["self"].num_timesteps == step:
            send(os.getpid(), number)
        return True

    return ConvertCallback(callback)


@on_posix
@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_sigterm_writes_a_checkpoint_and_then_ends_the_process(algorithm, tmp_path):
    process = start(make(algorithm, cartpoles()).learn, 200, [Checkpoints(tmp_path), signal_at(90, signal.SIGTERM)])
    process.join()
    assert process.exitcode == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.zip"]
    assert algorithm.load(tmp_path / "checkpoint").num_timesteps == 92
    assert_same(algorithm.resume(tmp_path, cartpoles()), make(algorithm, cartpoles()).learn(200))


@on_posix
def test_ctrl_c_writes_a_checkpoint_and_then_interrupts(tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        make(Rainbow, cartpoles()).learn(200, [Checkpoints(tmp_path), signal_at(90, signal.SIGINT)])
    assert saved_step(tmp_path) == 92
    assert signal.getsignal(signal.SIGINT) is handler


@on_posix
def test_a_signal_that_also_ends_the_workers_still_leaves_a_checkpoint(tmp_path):
    def train():
        os.setpgid(0, 0)
        env = make_vec_env("CartPole-v1", 2, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "fork"})
        make(Rainbow, env).learn(200, [Checkpoints(tmp_path), signal_at(90, signal.SIGTERM, os.killpg)])

    process = start(train)
    process.join()
    assert process.exitcode == -signal.SIGTERM
    assert Rainbow.resume(tmp_path, cartpoles(), stop_at(0)).replay_buffer.size() in (92, 94)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_keeps_the_last_checkpoint_and_the_run(tmp_path):
    model = make(Rainbow, cartpoles()).learn(200, [Checkpoints(tmp_path, keep=2), ConvertCallback(stop_at(50))])
    (tmp_path / PARTIAL).symlink_to("/dev/full")
    with pytest.warns(RuntimeWarning, match="No space left"):
        model.finish()
    assert model.num_timesteps == 200
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.zip"]
    assert saved_step(tmp_path) == 50

    (tmp_path / PARTIAL).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        model.save(tmp_path / "checkpoint")
    assert_same(Rainbow.resume(tmp_path, cartpoles()), model)


@pytest.mark.parametrize("has_links", [True, False])
def test_the_newest_few_are_kept(tmp_path, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", lambda *_: os.close(-1))
    make(Rainbow, cartpoles()).learn(200, Checkpoints(tmp_path, every_steps=40, keep=3))
    steps = {path.name: saved_step(tmp_path, path.name) for path in tmp_path.iterdir()}
    assert steps == {"checkpoint-3.zip": 120, "checkpoint-4.zip": 160, "checkpoint.zip": 200}


def test_checkpoints_come_by_the_clock_too(tmp_path):
    make(Rainbow, cartpoles()).learn(24, Checkpoints(tmp_path, every_seconds=0, keep=9))
    assert len(list(tmp_path.iterdir())) == 4


def test_another_runs_checkpoint_is_not_overwritten(tmp_path):
    make(Rainbow, cartpoles()).learn(40, Checkpoints(tmp_path))
    for model in (make(Rainbow, cartpoles()), Rainbow.load(tmp_path / "checkpoint", cartpoles())):
        with pytest.raises(FileExistsError, match=r"Rainbow\.resume"):
            model.learn(8, Checkpoints(tmp_path), reset_num_timesteps=False)  # which would lose the run's replay
    assert saved_step(tmp_path) == 40


def test_a_second_run_on_a_folder_is_refused_before_either_has_written(tmp_path):
    def start_another(*_):
        with pytest.raises(FileExistsError, match="Another run is writing"):
            make(Rainbow, cartpoles()).learn(8, Checkpoints(tmp_path))
        return False

    make(Rainbow, cartpoles()).learn(40, [Checkpoints(tmp_path), ConvertCallback(start_another)])
    assert Rainbow.resume(tmp_path, cartpoles()).num_timesteps == 40
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.zip"]


@on_posix
def test_a_run_that_another_process_is_resuming_is_refused_until_that_one_dies(tmp_path):
    make(Rainbow, cartpoles()).learn(40, [Checkpoints(tmp_path), ConvertCallback(stop_at(20))])
    has_started = multiprocessing.get_context("fork").Semaphore(0)
    process = start(Rainbow.resume, tmp_path, cartpoles(), lambda *_: has_started.release() or time.sleep(60))
    try:
        assert has_started.acquire(timeout=60)
        with pytest.raises(FileExistsError, match="Another run is writing"):
            Rainbow.resume(tmp_path, cartpoles())
    finally:
        process.kill()
        process.join()
    assert Rainbow.resume(tmp_path, cartpoles()).num_timesteps == 40


def test_a_checkpoint_that_another_machine_wrote_meanwhile_stays(tmp_path):
    make(Rainbow, cartpoles()).learn(8, Checkpoints(tmp_path / "other"))
    intrude = ConvertCallback(lambda *_: shutil.copy(tmp_path / "other" / "checkpoint.zip", tmp_path))
    with pytest.warns(RuntimeWarning, match="holds a run that this model is not part of"):
        make(Rainbow, cartpoles()).learn(16, [Checkpoints(tmp_path), intrude])
    assert saved_step(tmp_path) == 8


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:999], lambda whole: bytes(999), lambda whole: whole[:999] + b"flip" + whole[1003:]]
)
def test_a_damaged_checkpoint_names_the_earlier_one_which_resumes(tmp_path, damage):
    make(Rainbow, cartpoles()).learn(120, [Checkpoints(tmp_path, every_steps=40, keep=2), ConvertCallback(stop_at(90))])
    path = tmp_path / "checkpoint.zip"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"checkpoint-2\.zip: pass that to resume"):
        Rainbow.resume(tmp_path, cartpoles())
    with pytest.raises(FileExistsError):
        make(Rainbow, cartpoles()).learn(8, Checkpoints(tmp_path))
    assert_same(Rainbow.resume(tmp_path / "checkpoint-2.zip", cartpoles()), make(Rainbow, cartpoles()).learn(120))
    assert saved_step(tmp_path) == 120


def test_a_users_own_files_are_never_pruned(tmp_path):
    make(Rainbow, cartpoles()).save(tmp_path / "checkpoint-5")
    (tmp_path / "checkpoint-6.zip").write_text("notes")
    make(Rainbow, cartpoles()).learn(40, Checkpoints(tmp_path, every_steps=8))
    assert len(list(tmp_path.iterdir())) == 3


def test_misuse_is_refused_before_training(tmp_path):
    with pytest.raises(ValueError, match="needs a folder"):
        make(Rainbow, cartpoles()).learn(8, Checkpoints())
    with pytest.raises(ValueError, match="not DQN"):
        DQN("MlpPolicy", cartpoles(), buffer_size=8).learn(8, Checkpoints(tmp_path))
    with pytest.raises(ValueError, match="keep must be"):
        Checkpoints(tmp_path, keep=0)


def test_a_large_buffer_is_written_and_read_without_a_second_copy(tmp_path):
    env = Anything(spaces.Box(0, 255, (50_000,), np.uint8))
    model = make(Rainbow, env, buffer_size=2000, learning_starts=9999, policy_kwargs={"net_arch": [1]}).learn(2000)
    n_bytes = model.replay_buffer.observations.nbytes
    tracemalloc.start()
    try:
        model.learn(4, Checkpoints(tmp_path), reset_num_timesteps=False)
        assert tracemalloc.get_traced_memory()[1] < 0.3 * n_bytes
        tracemalloc.reset_peak()
        resumed = Rainbow.resume(tmp_path, env)
        assert n_bytes < tracemalloc.get_traced_memory()[1] < 1.3 * n_bytes
    finally:
        tracemalloc.stop()
    if platform.libc_ver()[0] == "glibc":  # which moves pages, so that growing touches only the new ones
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        resumed.replay_buffer.observations._grow(1)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults < 0.2 * n_bytes / resource.getpagesize()


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_a_run_on_an_id_resumes_on_that_id(algorithm, tmp_path):
    make(algorithm, "CartPole-v1").learn(128, [Checkpoints(tmp_path), ConvertCallback(stop_at(70))])
    assert_same(algorithm.resume(tmp_path, "CartPole-v1"), make(algorithm, "CartPole-v1").learn(128))
