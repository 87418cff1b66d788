"""Write the files of the current format that every later version must open.

    python -m tests.saving.make_fixtures [CASE ...]

Without names it writes the cases that the format lacks. Once a format is released, never change what it wrote.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from sb3_horizon import C51, HDQN, RNDPPO, Checkpoints, Rainbow
from sb3_horizon.games.game2048 import SYMMETRIES, AfterstatePolicy, OneHotBoardPolicy, batch_games
from sb3_horizon.games.mario import TilesPolicy
from sb3_horizon.saving.files import FORMAT
from tests.saving.runs import cartpoles, make, stop_at

FIXTURES = Path(__file__).with_name("fixtures")
STOP, BUDGET = 64, 128


class Dot(gym.Env):
    """A dot that crosses a picture, and rewards the action that names its row."""

    observation_space, action_space = gym.spaces.Box(0, 255, (36, 36, 1), np.uint8), gym.spaces.Discrete(3)
    state_attributes = ("row", "column")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.column = int(self.np_random.integers(3)), 0
        return self.picture(), {}

    def step(self, action):
        self.column += 1
        return self.picture(), float(action == self.row), self.column == 5, False, {}

    def picture(self):
        picture = np.zeros((36, 36, 1), np.uint8)
        picture[12 * self.row :, 6 * self.column :][:6, :6] = 255
        return picture


def normalized_cartpoles():
    return VecNormalize(cartpoles())


def stacked_dots():
    return VecFrameStack(make_vec_env(Dot, 2), 4)


def boards():
    return make_vec_env("sb3_horizon/2048-v0", 2, vec_env_cls=batch_games)


def mario():
    return make_vec_env("sb3_horizon/MarioTiles-v0", 1)


def q_options(policy, **policy_kwargs):
    return {"policy": policy, "n_atoms": 5, "policy_kwargs": {"lstm_hidden_size": 2} | policy_kwargs}


def ppo_options():
    return {"policy": "MlpPolicy", "policy_kwargs": {"net_arch": [4]}}


# Each has a checkpoint, which is a model too. Large networks leave out what other cases show.
MODEL, REPLAY, POLICY, Q_NET = "model.zip", "replay.pkl", "policy.pth", "q_net.pth"
CASES = {
    "C51": (C51, normalized_cartpoles, q_options("MlpPolicy", net_arch=[4]), (MODEL, REPLAY)),
    "Rainbow": (Rainbow, normalized_cartpoles, q_options("MlpPolicy", net_arch=[4]), (MODEL, REPLAY)),
    "HDQN": (HDQN, normalized_cartpoles, q_options("MlpPolicy", net_arch=[4]), (MODEL, REPLAY)),
    "RNDPPO": (RNDPPO, normalized_cartpoles, ppo_options(), (MODEL,)),
    "images": (Rainbow, stacked_dots, q_options("CnnPolicy", head_arch=[4]), (REPLAY, POLICY, Q_NET)),
    "2048-Rainbow": (
        Rainbow,
        boards,
        q_options(OneHotBoardPolicy, net_arch=[4]) | {"symmetries": "sb3_horizon.games.game2048:SYMMETRIES"},
        (MODEL, REPLAY, POLICY, Q_NET),
    ),
    "2048-HDQN": (
        HDQN,
        boards,
        q_options(AfterstatePolicy, features_extractor_kwargs={"n_filters": 2, "features_dim": 4})
        | {"symmetries": SYMMETRIES},
        (MODEL, REPLAY, POLICY, Q_NET),
    ),
    "2048-RNDPPO": (RNDPPO, boards, ppo_options(), (POLICY,)),
    "mario": (
        HDQN,
        mario,
        q_options(TilesPolicy, net_arch=[4], features_extractor_kwargs={"features_dim": 2}),
        (REPLAY, POLICY, Q_NET),
    ),
}


def read_observations(folder):
    if not (folder / "observations.npz").exists():  # CartPole's
        return np.linspace(-1, 1, 32, dtype=np.float32).reshape(8, 4) ** 3
    with np.load(folder / "observations.npz") as saved:
        return saved["arr_0"] if "arr_0" in saved else dict(saved)


def describe(model, observations):
    """Figures that depend on every part of a saved model."""
    sums = {name: total(state) for name, state in model.get_parameters().items()}
    return sums | describe_policy(model.policy, observations) | {"updates": model._n_updates}


@th.no_grad()
def describe_policy(policy, observations):
    tensors = policy.obs_to_tensor(observations)[0]
    values = policy.q_net(tensors) if hasattr(policy, "q_net") else policy.predict_values(tensors)
    actions, state = policy.predict(observations, deterministic=True)
    return {
        "policy": total(policy.state_dict()),
        "values": values.flatten().tolist(),
        "actions": actions.tolist(),
        "state": np.ravel(state or []).tolist(),
    }


def describe_replay(replay):
    """Its size, then sums of the priorities, of each kind of observation and state, of the rewards and the actions."""
    entries = [np.arange((1 if store is replay.states else 2) * replay.size()) for store in replay.stores]
    frames = [store.read(each) for store, each in zip(replay.stores, entries, strict=True)]
    n_parts = len(frames) - (replay.states is not None)
    stored = [*frames[:n_parts], replay.timeline.rewards, replay.actions, *frames[n_parts:]]
    return [replay.size(), replay.priorities.tree.total, *(float(np.abs(array).sum()) for array in stored)]


def total(state):
    if isinstance(state, dict):
        return sum(map(total, state.values()))
    return float(state.double().abs().sum()) if isinstance(state, th.Tensor) else 0


def write(name, folder):
    algorithm, make_env, options, files = CASES[name]
    model = make(algorithm, make_env(), **options)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        model.learn(BUDGET, [Checkpoints(scratch), ConvertCallback(stop_at(STOP))])
        shutil.copy(Path(scratch, "checkpoint.zip"), folder)
    if make_env is not normalized_cartpoles:
        last = model._last_obs
        arrays = last if isinstance(last, dict) else {"arr_0": last}
        np.savez_compressed(folder / "observations", **arrays)
    expected = {"model": describe(model, read_observations(folder))}
    writers = {MODEL: model.save, POLICY: model.policy.save}
    if algorithm is not RNDPPO:
        writers |= {REPLAY: model.save_replay_buffer, Q_NET: model.q_net.save}
        expected["replay"] = describe_replay(model.replay_buffer)
    for file in files:
        writers[file](folder / file)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    root = FIXTURES / f"format-{FORMAT}"
    for each in sys.argv[1:] or [name for name in CASES if not (root / name).exists()]:
        write(each, root / each)
