"""Files of every released format open whole."""

import json
import shutil

import pytest
from stable_baselines3.common.vec_env import VecNormalize

import sb3_horizon
from sb3_horizon.saving.files import FORMAT
from tests.saving.make_fixtures import BUDGET, CLASSES, FIXTURES, describe, describe_replay
from tests.saving.runs import cartpoles


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
@pytest.mark.parametrize("name", [algorithm.__name__ for algorithm in CLASSES])
def test_a_model_its_buffer_and_its_checkpoint_open(number, name, tmp_path):
    algorithm, folder = getattr(sb3_horizon, name), FIXTURES / f"format-{number}" / name
    expected = json.loads((folder / "expected.json").read_text())
    model = algorithm.load(folder / "model")
    restored = algorithm.load(folder / "checkpoint", VecNormalize(cartpoles()))
    restored.restore_run(shutil.copy(folder / "checkpoint.zip", tmp_path))
    if "replay" in expected:
        model.load_replay_buffer(folder / "replay")
    for each in (model, restored):
        assert describe(each) == {key: pytest.approx(value) for key, value in expected["model"].items()}
        assert "replay" not in expected or describe_replay(each.replay_buffer) == pytest.approx(expected["replay"])
    assert restored._last_obs is not None  # its environments came back too
    assert restored.finish().num_timesteps == BUDGET
