import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import numpy as np
import pytest
import torch as th
from stable_baselines3 import DQN, PPO

from sb3_horizon import HDQN, RNDPPO, Checkpoints, Rainbow
from sb3_horizon.saving.files import replacing
from sb3_horizon.saving.trees import read_tree, write_tree
from tests.saving.runs import cartpoles, make


@pytest.fixture
def saved(tmp_path):
    model = make(HDQN, cartpoles()).learn(40, Checkpoints(tmp_path))
    model.save(tmp_path / "my model")
    model.save_replay_buffer(tmp_path / "my replay")
    return {
        "model": (tmp_path / "my model.zip", HDQN.load),
        "parameters": (tmp_path / "my model.zip", model.set_parameters),
        "buffer": (tmp_path / "my replay.pkl", model.load_replay_buffer),
        "checkpoint": (tmp_path / "checkpoint.zip", lambda path: HDQN.resume(path, cartpoles())),
    }


KINDS = ["model", "parameters", "buffer", "checkpoint"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_or_damaged_file_is_called_that(saved, kind):
    path, load = saved[kind]
    whole = path.read_bytes()
    load(path)
    with ZipFile(path) as archive:
        largest = max(archive.infolist(), key=lambda member: member.file_size)
    middle = largest.header_offset + largest.file_size // 2
    for broken in (b"", whole[: len(whole) // 2], whole[:-30], whole[:middle] + b"flip" + whole[middle + 4 :]):
        path.write_bytes(broken)
        with pytest.raises(ValueError, match="truncated or damaged"):
            load(path)


@pytest.mark.parametrize("kind", ["buffer", "checkpoint"])
def test_damage_to_an_arrays_header_or_to_the_directory_is_called_that(saved, kind):
    path, load = saved[kind]
    whole = path.read_bytes()
    last_name = whole.rindex(b".json")
    for place in (whole.index(b"'descr'"), whole.rindex(b"'shape': (") + 10, last_name):
        path.write_bytes(whole[:place] + b"0" + whole[place + 1 :])
        with pytest.raises(ValueError, match="truncated or damaged"):
            load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_newer_format_asks_for_an_upgrade(saved, kind):
    path, load = saved[kind]
    with ZipFile(io.BytesIO(path.read_bytes())) as old, ZipFile(path, "w") as new:
        for name in old.namelist():
            contents = b"3" if name == "format.json" else old.read(name)
            new.writestr(name, contents.replace(b'"format": 2', b'"format": 3') if name == "data" else contents)
    with pytest.raises(ValueError, match="format 3, from a newer sb3-horizon"):
        load(path)


def test_a_file_for_something_else_is_named_as_that(saved, tmp_path):
    path, _ = saved["model"]
    with pytest.raises(ValueError, match="Observation spaces do not match"):
        HDQN.load(path, Rainbow("MlpPolicy", "Acrobot-v1").env)
    with pytest.raises(ValueError, match="QLearner family"):
        RNDPPO.load(path)
    DQN("MlpPolicy", cartpoles(), buffer_size=8).save(tmp_path / "dqn")
    for other in (tmp_path / "dqn", saved["buffer"][0]):
        with pytest.raises(ValueError, match="not a model saved by sb3-horizon"):
            Rainbow.load(other)


@pytest.mark.parametrize(("algorithm", "twin"), [(HDQN, DQN), (RNDPPO, PPO)])
def test_our_additions_load_without_unpickling(algorithm, twin, tmp_path, monkeypatch):
    options = {"rnd": True, "n_atoms": np.int64(11), "noise_std": np.float32(0.25)} if algorithm is HDQN else {}
    model = make(algorithm, cartpoles(), **options).learn(40, Checkpoints(tmp_path))
    with ZipFile(tmp_path / "checkpoint.zip") as archive:
        data = json.loads(archive.read("data"))
    pickled = {name for name, value in data.items() if isinstance(value, dict) and ":serialized:" in value}
    assert pickled <= vars(twin("MlpPolicy", cartpoles())).keys()
    if algorithm is HDQN:
        model.save_replay_buffer(tmp_path / "replay")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    model.restore_run(tmp_path)
    if algorithm is HDQN:
        model.load_replay_buffer(tmp_path / "replay")


def test_file_objects_work_and_stay_open():
    model, file, replay = make(Rainbow, cartpoles()).learn(40), io.BytesIO(), io.BytesIO()
    model.save(file)
    model.save_replay_buffer(replay)
    loaded = Rainbow.load(file)
    loaded.load_replay_buffer(replay)
    assert loaded.replay_buffer.size() == 40
    assert not file.closed
    assert not replay.closed


def test_of_overlapping_writes_the_last_to_end_stays_whole(tmp_path):
    path = tmp_path / "file.zip"
    with replacing(path, "zip") as outer:
        outer.write(b"outer " * 9999)
        with replacing(path, "zip") as inner:
            inner.write(b"inner")
        assert path.read_bytes() == b"inner"
        outer.write(b"end")
    assert path.read_bytes() == b"outer " * 9999 + b"end"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_many_threads_replace_is_always_whole(tmp_path):
    path = tmp_path / "file.zip"

    def write_and_read(number):
        with replacing(path, "zip") as file:
            for _ in range(10):
                file.write(bytes([number]) * 10_000)
        contents = path.read_bytes()
        return contents == contents[:1] * 100_000

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(100)))
    assert list(tmp_path.iterdir()) == [path]


def test_a_tree_comes_back_with_its_types():
    tree = {"a": [1, 2.5, None, True, (np.float32(0.1), np.float64(0.1), np.bool_(1))], 3: {"array": "x"}, "i": 2**100}
    with ZipFile(io.BytesIO(), "w") as archive:
        write_tree(archive, "tree", tree)
        write_tree(archive, "more", [np.eye(2, dtype=np.uint8), np.random.default_rng(5), float("inf")])
        assert repr(read_tree(archive, "tree")) == repr(tree)
        array, generator, infinity = read_tree(archive, "more")
        with pytest.raises(TypeError, match="no set"):
            write_tree(archive, "bad", {1})
    assert (array.dtype, array.tolist(), infinity) == (np.uint8, [[1, 0], [0, 1]], float("inf"))
    assert generator.random() == np.random.default_rng(5).random()


@pytest.mark.skipif(not th.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("algorithm", [HDQN, RNDPPO])
@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_goes_on_on_another_device(algorithm, first, second, tmp_path):
    make(algorithm, cartpoles(), device=first).learn(64, Checkpoints(tmp_path))
    model = algorithm.resume(tmp_path, cartpoles(), device=second).learn(64, reset_num_timesteps=False)
    assert (model.policy.device.type, model.num_timesteps) == (second, 128)
