"""Write runs whose files hold another Python's bytecode. Run it on a Python that the package does not support.

    python -m tests.saving.make_foreign_fixtures

Those of format 1 are from Python 3.11.
"""

import json
import shutil
import tempfile
from pathlib import Path

import torch as th
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from sb3_horizon import HDQN, RNDPPO, Checkpoints, Rainbow, Symmetry
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.saving.files import FORMAT
from tests.saving.make_fixtures import BUDGET, FIXTURES, STOP, describe, read_observations
from tests.saving.runs import cartpoles, make, stop_at


class Doubled(BaseFeaturesExtractor):
    def __init__(self, observation_space):
        super().__init__(observation_space, 4)
        self.layer = th.nn.Linear(4, 4)

    def forward(self, observations):
        return self.layer(2 * observations)


class OwnPolicy(QPolicy):
    extractor_class = Doubled


# When this is run, they are all in __main__, and so pickled as code.
TINY = {"net_arch": [4]}
FOREIGN_CASES = {
    "schedule": (Rainbow, {"learning_rate": lambda left: 1e-3 * left}),
    "symmetries": (HDQN, {"symmetries": [Symmetry(lambda observations: -observations, [1, 0])]}),
    "clip_range": (RNDPPO, {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}),
    "extractor": (Rainbow, {"policy_kwargs": TINY | {"features_extractor_class": Doubled}}),
    "policy": (Rainbow, {"policy": OwnPolicy}),
}


def write(name, folder):
    algorithm, options = FOREIGN_CASES[name]
    small = {"policy_kwargs": TINY | {"lstm_hidden_size": 2}, "n_atoms": 5}
    model = make(algorithm, cartpoles(), **({"policy_kwargs": TINY} if algorithm is RNDPPO else small) | options)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        model.learn(BUDGET, [Checkpoints(scratch), ConvertCallback(stop_at(STOP))])
        shutil.copy(Path(scratch, "checkpoint.zip"), folder)
    if name == "schedule":
        model.policy.save(folder / "policy.pth")
    (folder / "expected.json").write_text(json.dumps({"model": describe(model, read_observations(folder))}) + "\n")


if __name__ == "__main__":
    for each in FOREIGN_CASES:
        write(each, FIXTURES / f"format-{FORMAT}" / f"foreign-{each}")
