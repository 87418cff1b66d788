"""Write the files of the current format that every later version must open: python -m tests.saving.make_fixtures

Run it once for each new format, on the oldest versions that the package supports, and never change what it wrote.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import VecNormalize

from sb3_horizon import C51, HDQN, RNDPPO, Checkpoints, Rainbow
from sb3_horizon.networks import noisy
from sb3_horizon.saving.files import FORMAT
from tests.saving.runs import cartpoles, make, stop_at

FIXTURES = Path(__file__).with_name("fixtures")
CLASSES = (C51, Rainbow, HDQN, RNDPPO)
OBSERVATIONS = np.linspace(-1, 1, 32, dtype=np.float32).reshape(8, 4) ** 3
STOP, BUDGET = 64, 128


def describe(model):
    """Figures that depend on every part of a saved model."""
    sums = {
        name: sum(float(tensor.double().abs().sum()) for tensor in tensors(state))
        for name, state in model.get_parameters().items()
    }
    return sums | {"actions": model.predict(OBSERVATIONS, deterministic=True)[0].tolist(), "updates": model._n_updates}


def describe_replay(replay):
    stored = [replay.observations.read(np.arange(2 * replay.size())), replay.timeline.rewards, replay.actions]
    return [replay.size(), replay.priorities.tree.total, *(float(np.abs(array).sum()) for array in stored)]


def tensors(state):
    for value in state.values():
        yield from tensors(value) if isinstance(value, dict) else [value] * hasattr(value, "double")


def write(algorithm, folder):
    tiny = {"net_arch": [4]} if algorithm is RNDPPO else {"net_arch": [4], "lstm_hidden_size": 2}
    options = {} if algorithm is RNDPPO else {"n_atoms": 5}
    model = make(algorithm, VecNormalize(cartpoles()), "MlpPolicy", policy_kwargs=tiny, **options)
    with tempfile.TemporaryDirectory() as scratch:
        model.learn(BUDGET, [Checkpoints(scratch), ConvertCallback(stop_at(STOP))])
        folder.mkdir(parents=True)
        (folder / "checkpoint.zip").write_bytes(Path(scratch, "checkpoint.zip").read_bytes())
    model.save(folder / "model")
    expected = {"model": describe(model)}
    if algorithm is not RNDPPO:
        model.save_replay_buffer(folder / "replay")
        expected["replay"] = describe_replay(model.replay_buffer)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    noisy.STOCKED_NUMBERS = 256  # which keeps the files small
    for each in CLASSES:
        write(each, FIXTURES / f"format-{FORMAT}" / each.__name__)
